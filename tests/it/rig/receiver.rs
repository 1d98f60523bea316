//! A target for the gateway to deliver to.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::Message;

/// An external system, which keeps the requests that it gets.
pub struct Receiver {
    pub url: String,
    requests: Arc<Mutex<Vec<Message>>>,
}

/// What a `Receiver` does about one request.
#[derive(Clone)]
pub struct Answer {
    /// `None` drops the connection without a reply.
    status: Option<u16>,
    headers: String,
    body: Vec<u8>,
}

impl Receiver {
    /// Answers every request with an empty 200.
    pub fn new() -> Self {
        Self::always(Answer::status(200))
    }

    pub fn always(answer: Answer) -> Self {
        Self::replying(move |_| answer.clone())
    }

    pub fn replying(answer: impl Fn(&Message) -> Answer + Send + Sync + 'static) -> Self {
        Self::replying_on(0, answer)
    }

    /// For a system that comes up late, on a port that the config already names.
    pub fn replying_on(
        port: u16,
        answer: impl Fn(&Message) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let receiver = Self {
            url: format!("http://{}/in", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };

        let requests = receiver.requests.clone();
        let answer = Arc::new(answer);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let requests = requests.clone();
                let answer = answer.clone();
                std::thread::spawn(move || serve(stream, &requests, &*answer));
            }
        });
        receiver
    }

    pub fn requests(&self) -> Vec<Message> {
        self.requests.lock().unwrap().clone()
    }

    pub fn bodies(&self) -> Vec<String> {
        self.requests().iter().map(Message::text).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Message> {
        super::wait_for(&format!("the receiver has {count} requests"), || {
            self.requests.lock().unwrap().len() >= count
        });
        self.requests()
    }
}

impl Answer {
    pub fn status(status: u16) -> Self {
        Self {
            status: Some(status),
            ..Self::hang_up()
        }
    }

    pub fn hang_up() -> Self {
        Self {
            status: None,
            headers: String::new(),
            body: Vec::new(),
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn body(mut self, body: impl AsRef<[u8]>) -> Self {
        self.body = body.as_ref().into();
        self
    }

    fn to_bytes(&self) -> Option<Vec<u8>> {
        let head = format!(
            "HTTP/1.1 {} Status\r\n{}Content-Length: {}\r\n\r\n",
            self.status?,
            self.headers,
            self.body.len()
        );
        Some([head.as_bytes(), &self.body].concat())
    }
}

fn serve(stream: TcpStream, requests: &Mutex<Vec<Message>>, answer: &dyn Fn(&Message) -> Answer) {
    let mut stream = BufReader::new(stream);
    while let Ok(request) = Message::read(&mut stream) {
        requests.lock().unwrap().push(request.clone());

        let Some(reply) = answer(&request).to_bytes() else {
            return;
        };
        if stream.get_mut().write_all(&reply).is_err() {
            return;
        }
    }
}
