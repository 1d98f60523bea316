#![allow(dead_code, unused_imports)]
mod body;
mod catalog;
mod model;
mod stub;
mod config;
mod connector;
