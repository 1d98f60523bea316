"""The servers that psigw is measured beside. Each gives a fixed acknowledgement."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from rig import PATH, ROOT, SCRATCH, SERVER_CORE, Server, free_port, scratch

ACK = '<?xml version="1.0"?><IBResponse type="success"><StatusCode>0</StatusCode></IBResponse>'


@cache
def node_modules() -> Path:
    folder = ROOT / "target" / "peers"
    if not (folder / "node_modules").exists():
        subprocess.check_call(["npm", "install", "--ignore-scripts", "--prefix", folder, "wiremock", "mountebank"])
    return folder / "node_modules"


def nginx(cores: str = SERVER_CORE) -> Server:
    port, folder = free_port(), scratch()
    paths = "".join(f"{kind}_temp_path {folder};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    server = f"server {{ listen 127.0.0.1:{port}; location / {{ return 200 '{ACK}'; }} }}"
    config = f"""daemon off; master_process off; pid {folder}/pid; error_log {folder}/log; events {{}}
        http {{ access_log off; keepalive_requests 1000000000; {paths} {server} }}"""
    return Server(["nginx", "-e", folder / "log", "-c", scratch(config)], port, cores)


def wiremock() -> Server:
    port, folder = free_port(), scratch()
    (folder / "mappings").mkdir()
    mapping = {"request": {"method": "POST", "urlPath": PATH}, "response": {"status": 200, "body": ACK}}
    (folder / "mappings" / "ack.json").write_text(json.dumps(mapping))
    jar = next(node_modules().glob("wiremock/build/wiremock-standalone-*.jar"))
    flags = ["--bind-address", "127.0.0.1", "--port", port, "--root-dir", folder]
    return Server(["java", "-jar", jar, *flags, "--no-request-journal", "--disable-request-logging"], port)


def mountebank() -> Server:
    port = free_port()
    stub = {"responses": [{"is": {"body": ACK, "headers": {"Connection": "keep-alive"}}}]}
    config = scratch(json.dumps({"imposters": [{"port": port, "protocol": "http", "stubs": [stub]}]}))
    flags = ["--host", "127.0.0.1", "--port", free_port(), "--localOnly", "--nologfile", "--loglevel", "error"]
    files = ["--configfile", config, "--noParse", "--pidfile", scratch() / "pid"]
    return Server(["node", node_modules() / "mountebank/bin/mb", "start", *flags, *files], port)


@contextmanager
def postgres() -> Iterator[str]:
    """A new server with PostgreSQL's default settings. Yields its URL."""
    programs, folder, port = max(Path("/usr/lib/postgresql").glob("*/bin")), scratch(), free_port()
    # PostgreSQL does not run as root.
    user = os.getuid() or 65534
    os.chmod(SCRATCH.name, 0o755)
    os.chown(folder, user, -1)

    def run(program: str, *flags: str) -> None:
        subprocess.run(
            [programs / program, "-D", "data", *flags], cwd=folder, user=user, check=True, capture_output=True
        )

    run("initdb", "-U", "psigw", "-A", "trust", "-E", "UTF8", "--locale=C")
    run("pg_ctl", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k ''", "-w", "start")
    try:
        yield f"postgres://psigw@127.0.0.1:{port}/postgres"
    finally:
        run("pg_ctl", "-m", "immediate", "stop")
