//! An Apache Kafka broker on loopback, and its own tools as the other clients.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{free_port, identity, repository, run, wait_for};

const CLUSTER_ID: &str = "cHNpZ3ctdGVzdC1rYWZrYQ";

/// A broker. At `secure_port` it wants TLS, and the user `hub` by any SASL mechanism.
pub struct Kafka {
    pub port: u16,
    pub secure_port: u16,
    pub certificate: String,
    folder: tempfile::TempDir,
    process: Mutex<Option<Child>>,
}

/// A record, as Kafka's own consumer prints it.
#[derive(Debug)]
pub struct Record {
    pub partition: String,
    pub headers: String,
    pub key: String,
    pub value: String,
}

impl Kafka {
    pub const PASSWORD: &str = "s3cret-for-kafka";

    /// The broker that tests which run at the same time share, each with its own topics.
    pub fn shared() -> Option<Arc<Self>> {
        static SHARED: Mutex<Weak<Kafka>> = Mutex::new(Weak::new());

        let mut shared = SHARED.lock();
        let kafka = shared.upgrade().or_else(|| Self::start().map(Arc::new))?;
        *shared = Arc::downgrade(&kafka);
        Some(kafka)
    }

    /// `None`, with a line that says so, where its jars have not been fetched.
    pub fn start() -> Option<Self> {
        if !jars().exists() {
            super::report_left_out("Kafka (see tests/kafka/pom.xml)");
            return None;
        }

        let (certificate, key) = identity();
        let kafka = Self {
            port: free_port(),
            secure_port: free_port(),
            certificate,
            folder: tempfile::tempdir().unwrap(),
            process: Mutex::default(),
        };
        let folder = kafka.folder.path();
        fs::write(folder.join("key.pem"), key + &kafka.certificate).unwrap();
        fs::write(folder.join("server.properties"), kafka.properties()).unwrap();

        let users = ["SCRAM-SHA-256", "SCRAM-SHA-512"].map(|mechanism| {
            format!(
                "--add-scram {mechanism}=[name=hub,password={}]",
                Self::PASSWORD
            )
        });
        let format = format!(
            "kafka.tools.StorageTool format -t {CLUSTER_ID} -c server.properties {}",
            users.join(" ")
        );
        run(&mut kafka.java(&format), b"").ok();
        kafka.start_again();
        Some(kafka)
    }

    pub fn kill(&self) {
        if let Some(mut process) = self.process.lock().take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn start_again(&self) {
        let mut command = self.java("kafka.Kafka server.properties");
        let mut process = self.process.lock();
        let process = process.insert(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );

        wait_for("Kafka listens", || {
            assert!(process.try_wait().unwrap().is_none(), "Kafka did not start");
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    pub fn url(&self, topic: &str) -> String {
        format!("kafka://127.0.0.1:{}/{topic}", self.port)
    }

    pub fn create_topic(&self, topic: &str, partitions: usize) {
        let line = format!("TopicCommand --create --topic {topic} --partitions {partitions}");
        self.tool(&line, "");
    }

    /// Has Java's client write one record for each key.
    pub fn produce_keys(&self, topic: &str, keys: &[&str]) {
        let line = format!("ConsoleProducer --topic {topic} --property parse.key=true");
        let records: String = keys.iter().map(|key| format!("{key}\tjava\n")).collect();
        self.tool(&line, &records);
    }

    /// Waits for `count` records. Within a partition they are in order.
    pub fn consume(&self, topic: &str, count: usize) -> Vec<Record> {
        let line = format!(
            "consumer.ConsoleConsumer --topic {topic} --from-beginning --max-messages {count} \
             --timeout-ms 90000 --property print.partition=true --property print.headers=true \
             --property print.key=true"
        );
        let record = |line: &str| {
            let mut fields = line.splitn(4, '\t').map(String::from);
            let mut next = || fields.next().unwrap_or_else(|| panic!("no record: {line}"));
            Record {
                partition: next(),
                headers: next(),
                key: next(),
                value: next(),
            }
        };
        self.tool(&line, "").lines().map(record).collect()
    }

    /// How many records a topic has in all.
    pub fn size(&self, topic: &str) -> usize {
        let offsets = self.tool(&format!("GetOffsetShell --topic {topic}"), "");
        let offset = |line: &str| line.rsplit(':').next().unwrap().parse::<usize>().unwrap();
        offsets.lines().map(offset).sum()
    }

    fn tool(&self, line: &str, input: &str) -> String {
        let port = self.port;
        let line = format!("org.apache.kafka.tools.{line} --bootstrap-server 127.0.0.1:{port}");
        run(&mut self.java(&line), input.as_bytes()).ok()
    }

    /// The flags favour a quick start.
    fn java(&self, line: &str) -> Command {
        let mut command = Command::new("java");
        command
            .args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])
            .args(["-Dfile.encoding=UTF-8", "-cp"])
            .arg(jars().join("*"))
            .args(line.split_whitespace())
            .current_dir(&self.folder);
        command
    }

    fn properties(&self) -> String {
        let Self {
            port, secure_port, ..
        } = self;
        let controller = free_port();
        let password = Self::PASSWORD;
        let security = "org.apache.kafka.common.security";
        format!(
            "process.roles=broker,controller
             node.id=1
             controller.quorum.voters=1@127.0.0.1:{controller}
             controller.listener.names=CONTROLLER
             listeners=PLAINTEXT://127.0.0.1:{port},SASL_SSL://127.0.0.1:{secure_port},\
               CONTROLLER://127.0.0.1:{controller}
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,\
               CONTROLLER:PLAINTEXT
             log.dirs=data
             log.cleaner.enable=false
             offsets.topic.num.partitions=1
             offsets.topic.replication.factor=1
             group.initial.rebalance.delay.ms=0
             ssl.keystore.type=PEM
             ssl.keystore.location=key.pem
             sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
             listener.name.sasl_ssl.plain.sasl.jaas.config={security}.plain.PlainLoginModule \
               required user_hub=\"{password}\";
             listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=\
               {security}.scram.ScramLoginModule required;
             listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
               {security}.scram.ScramLoginModule required;"
        )
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        self.kill();
    }
}

fn jars() -> PathBuf {
    repository("tests/kafka/target/dependency")
}
