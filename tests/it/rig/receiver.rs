use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::Message;

/// An external system, which keeps what it gets.
pub struct Receiver {
    pub url: String,
    got: Arc<Mutex<Vec<Message>>>,
}

impl Receiver {
    pub fn new() -> Self {
        Self::answering(|_| (200, String::new()))
    }

    pub fn answering(answer: impl Fn(&str) -> (u16, String) + Send + Sync + 'static) -> Self {
        Self::on_port(0, answer)
    }

    /// A status of 0 drops the connection.
    pub fn on_port(
        port: u16,
        answer: impl Fn(&str) -> (u16, String) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let receiver = Self {
            url: format!("http://{}/in", listener.local_addr().unwrap()),
            got: Arc::default(),
        };
        let (got, answer) = (receiver.got.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (got, answer, mut stream) =
                    (got.clone(), answer.clone(), BufReader::new(stream));
                std::thread::spawn(move || {
                    while let Ok(request) = Message::read(&mut stream) {
                        got.lock().unwrap().push(request.clone());
                        let (status, text) = answer(&request.text());
                        let reply = format!(
                            "HTTP/1.1 {status} Status\r\nContent-Length: {}\r\n\r\n{text}",
                            text.len()
                        );
                        if status == 0 || stream.get_mut().write_all(reply.as_bytes()).is_err() {
                            return;
                        }
                    }
                });
            }
        });
        receiver
    }

    pub fn requests(&self) -> Vec<Message> {
        self.got.lock().unwrap().clone()
    }

    pub fn bodies(&self) -> Vec<String> {
        self.got.lock().unwrap().iter().map(Message::text).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Message> {
        super::wait_for("the receiver has its requests", || {
            self.got.lock().unwrap().len() >= count
        });
        self.requests()
    }
}
