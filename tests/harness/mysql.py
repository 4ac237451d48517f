"""MariaDB, or Oracle's MySQL if TSLOCK_TEST_MYSQL is the path of its `mysqld`.

The user in the URL has the rights that docs/mysql.md asks for, on the database `app`. `root` logs
in with no password at the unix socket `mysql.sock`, which is in the server's folder.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from .memcached import LOGIN, PASSWORD, USER
from .relay import connect
from .server import Process, kind, program

ORACLE = os.environ.get("TSLOCK_TEST_MYSQL")
SETTINGS = [
    "--no-defaults",
    *(["--user=root"] if os.geteuid() == 0 else []),
    # Far from UTC, so that a time taken in the session's zone shows.
    "--default-time-zone=+12:45",
    # Killing the server still loses nothing; only a power cut could.
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-buffer-pool-size=16M",
    "--innodb-use-native-aio=0",
    "--innodb-doublewrite=0",
    "--performance-schema=0",
    "--skip-log-bin",
    *(
        # MySQL 5.7 lacks the loose ones.
        ["--loose-innodb-redo-log-capacity=8M", "--loose-mysqlx=0", "--innodb-flush-method=nosync"]
        if ORACLE
        else ["--innodb-log-file-size=4M", "--innodb-log-buffer-size=2M", "--debug-no-sync"]
    ),
]
ACCOUNTS = f"""CREATE DATABASE IF NOT EXISTS app;
CREATE USER IF NOT EXISTS {USER}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';
GRANT SELECT, INSERT, UPDATE, DELETE, CREATE{", CREATE ROUTINE" if ORACLE else ""}
    ON app.* TO {USER}@'127.0.0.1';
"""


def daemon():
    return ORACLE or program("mariadbd", "mariadb-server")


def initialise(data):
    accounts = data.with_name("accounts.sql")
    if ORACLE:
        accounts.write_text(ACCOUNTS)
        command = [ORACLE, *SETTINGS, "--initialize-insecure", f"--init-file={accounts}"]
    else:
        accounts.write_text("FLUSH PRIVILEGES;\n" + ACCOUNTS)
        command = [program("mariadb-install-db", "mariadb-server"), *SETTINGS, "--skip-test-db"]
        command += ["--auth-root-authentication-method=normal", f"--extra-file={accounts}"]
    done = subprocess.run([*command, f"--datadir={data}"], capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{(done.stdout + done.stderr).decode()}")


def make_data(data):
    """Copies a data folder that is made once, since making it takes seconds."""
    recipe = repr([SETTINGS, ACCOUNTS, daemon(), os.stat(daemon()).st_mtime])
    target = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
    cached = target / "initdb" / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    cached.parent.mkdir(parents=True, exist_ok=True)
    with cached.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not cached.exists():
            initialise(data)
            partial = cached.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            shutil.move(data, partial)
            partial.rename(cached)
    subprocess.run(["cp", "-a", "--sparse=always", cached, data], check=True)


class Daemon(Process):
    def start(self):
        super().start()
        # It listens before it is ready, and greets only when it is.
        with connect(self.address) as connection:
            connection.settimeout(60)
            if not connection.recv(1):
                raise RuntimeError(f"{self.command[0]} did not start:\n{self.log.read_text()}")


def run_node(server, folder, arguments):
    """Gives its port."""
    data, port = folder / "data", server.free_port()
    make_data(data)
    command = [daemon(), *SETTINGS, f"--datadir={data}", f"--tmpdir={folder}"]
    command += ["--bind-address=127.0.0.1", f"--port={port}", "--skip-name-resolve"]
    command += [f"--socket={folder / 'mysql.sock'}"]
    server.run([*command, *arguments(data)], port, process=Daemon)
    return port


@kind("mysql")
def plain(server, *arguments):
    """The argument `tls` gives it a certificate, and has the URL verify that."""
    own = [it for it in arguments if it != "tls"]
    server.template = f"mysql://{LOGIN}127.0.0.1:{{}}/app"
    if "tls" in arguments:
        authority, chain, key = server.certificates()
        own += [f"--ssl-ca={authority}", f"--ssl-cert={chain}", f"--ssl-key={key}"]
        server.template += f"?ca_file={authority}"
    server.addresses = [run_node(server, server.folder, lambda _: own)]
    server.socket = str(server.folder / "mysql.sock")
