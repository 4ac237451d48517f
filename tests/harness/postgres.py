"""PostgreSQL, in each of the ways that tslock can reach it.

The user in the URL owns the database `postgres`, and is no superuser. The superuser `postgres` logs
in with no password at the unix socket, which is in the server's folder.
"""

import base64
import contextlib
import fcntl
import hashlib
import hmac
import os
import pwd
import shutil
import signal
import subprocess
import time
from pathlib import Path

from .memcached import LOGIN, PASSWORD, USER
from .server import Process, kind, program

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    # Far from UTC, so that a time taken in the session's zone shows.
    "timezone": "Pacific/Chatham",
    # Killing the server still loses what it has not written; only a power cut could lose more.
    "fsync": "off",
    "autovacuum": "off",
    "shared_buffers": "8MB",
    # These go with the folder, however the server ends.
    "dynamic_shared_memory_type": "mmap",
}


def unprivileged():
    """`Popen`'s options for a program that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": "/"}


def tool(name):
    return program(name, "postgresql", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1])


def scram_verifier():
    """Of few rounds, since the usual 4,096 are slow in a debug build."""
    salt, rounds = b"tslock-test-salt", 16
    salted = hashlib.pbkdf2_hmac("sha256", PASSWORD.encode(), salt, rounds)
    client, server = (hmac.digest(salted, key, "sha256") for key in (b"Client Key", b"Server Key"))
    parts = (
        base64.b64encode(part).decode() for part in (salt, hashlib.sha256(client).digest(), server)
    )
    return "SCRAM-SHA-256${}:{}${}:{}".format(rounds, *parts)


def make_cluster(data):
    """Copies a cluster that is made once, since initdb takes seconds."""
    initdb = [tool("initdb"), "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]
    initdb += ["--wal-segsize=1", "--auth-local=trust", "--auth-host=scram-sha-256"]
    script = f"""CREATE ROLE {USER} LOGIN PASSWORD '{scram_verifier()}'
        ALTER DATABASE postgres OWNER TO {USER}
        UPDATE pg_database SET datistemplate = false
        DROP DATABASE template0
        DROP DATABASE template1
    """
    recipe = repr([initdb, script, os.stat(initdb[0]).st_mtime, os.geteuid()])
    target = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
    cached = target / "initdb" / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    cached.parent.mkdir(parents=True, exist_ok=True)
    with cached.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not cached.exists():
            quietly = {"check": True, "stdout": subprocess.DEVNULL, **unprivileged()}
            subprocess.run([*initdb, data], **quietly)
            alone = [tool("postgres"), "--single", "-F", "-D", data, "-c", "exit_on_error=on"]
            subprocess.run(
                [*alone, "-c", "log_checkpoints=off", "postgres"], input=script.encode(), **quietly
            )
            partial = cached.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            subprocess.run(["cp", "-a", data, partial], check=True)
            partial.rename(cached)
            return
    subprocess.run(["cp", "-a", cached, data], check=True)


class Postmaster(Process):
    """Its children lead sessions of their own, so a signal to its group would miss them."""

    @property
    def pid_file(self):
        return Path(self.command[2]) / "postmaster.pid"

    def start(self):
        super().start()
        # It listens while it is still recovering.
        while self.popen.poll() is None:
            if self.pid_file.read_text().split()[-1] in ("ready", "standby"):
                return
            time.sleep(0.01)
        raise RuntimeError(f"postgres did not start:\n{self.log.read_text()}")

    def signal(self, number):
        if not self.popen or self.popen.poll() is not None:
            return
        # Stopped, it starts no more children, and reaps none, so their ids stay theirs.
        os.kill(self.popen.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.popen.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        pgrep = [program("pgrep", "procps"), "-P", str(self.popen.pid)]
        for child in subprocess.run(pgrep, capture_output=True, check=False).stdout.split():
            os.kill(int(child), number)
        os.kill(self.popen.pid, number)

    def kill(self):
        super().kill()
        # Its System V segment would outlive it, and the system has only so many.
        with contextlib.suppress(FileNotFoundError, IndexError):
            segment = self.pid_file.read_text().splitlines()[6].split()[1]
            self.pid_file.unlink()
            subprocess.run(["ipcrm", "-m", segment], capture_output=True, check=False)


def run(server, *arguments):
    data, port = server.folder / "data", server.free_port()
    make_cluster(data)
    start(server, data, port, *arguments)
    server.primary_port = port
    server.dump_and_restore = lambda: dump_and_restore(server)
    return port


def dump_and_restore(server):
    address = ["-h", server.folder, "-p", str(server.primary_port), "-U", "postgres"]
    dump = subprocess.check_output([tool("pg_dump"), *address, "--format=custom"])
    restore = [tool("pg_restore"), *address, "--clean", "--dbname=postgres"]
    subprocess.run(restore, input=dump, check=True)


def start(server, data, port, *arguments):
    command = [tool("postgres"), "-D", data, "-p", port, "-k", server.folder]
    command += [f"--{name}={value}" for name, value in SETTINGS.items()]
    server.run([*command, *arguments], port, process=Postmaster, **unprivileged())


class Pair:
    """A primary and its synchronous standby, and what a cluster manager would do with them."""

    def __init__(self, server, arguments):
        self.server, self.ports = server, [server.free_port(), server.free_port()]
        self.folders = [server.folder / "data-0", server.folder / "data-1"]
        # So that the URL lists the standby first.
        self.standby, self.primary = 0, 1
        for node, data in enumerate(self.folders):
            make_cluster(data)
            with (data / "postgresql.conf").open("a") as settings:
                settings.write("synchronous_standby_names = '*'\n")
            if node == self.standby:
                (data / "standby.signal").touch(0o644)
            source = f"host={server.folder} port={self.ports[1 - node]} user=postgres"
            following = [f"--primary_conninfo={source}", "--wal_retrieve_retry_interval=50ms"]
            start(server, data, self.ports[node], *following, "--wal_keep_size=64MB", *arguments)
        server.primary_port = self.ports[self.primary]
        self.catch_up()

    def catch_up(self):
        """Waits until the standby has all that the primary has written."""
        written = self._sql(self.primary, "SELECT pg_current_wal_flush_lsn()")
        query = f"SELECT true FROM pg_stat_replication WHERE replay_lsn >= '{written}'"
        give_up = time.monotonic() + 60
        while not self._sql(self.primary, query):
            if time.monotonic() > give_up:
                raise RuntimeError(
                    f"the standby is not following:\n{self._node(0).log.read_text()}"
                )
            time.sleep(0.02)

    def kill_primary(self):
        self._node(self.primary).kill()

    def kill_standby(self):
        self._node(self.standby).kill()

    def freeze_primary(self):
        self._node(self.primary).signal(signal.SIGSTOP)

    def promote_alone(self):
        """Promotes the standby, and lets it commit with no standby of its own."""
        self._promote()
        alone = "ALTER SYSTEM SET synchronous_standby_names = ''"
        self._sql(self.primary, alone, "SELECT pg_reload_conf()")

    def fail_over(self):
        """Kills the primary, promotes the standby, and makes the first a standby of the second."""
        self.kill_primary()
        self._promote()
        self._rebuild_standby()

    def fail_over_frozen(self):
        """The same, but the primary is only frozen, and runs on for a while after the promotion."""
        self.freeze_primary()
        self._promote()
        self._node(self.standby).signal(signal.SIGCONT)
        time.sleep(1)
        self._rebuild_standby()

    def _promote(self):
        if self._node(self.standby).popen.poll() is not None:
            self._node(self.standby).start()
        self._sql(self.standby, "SELECT pg_promote()")
        self.primary, self.standby = self.standby, self.primary
        self.server.primary_port = self.ports[self.primary]

    def _rebuild_standby(self):
        self.kill_standby()
        data = self.folders[self.standby]
        shutil.rmtree(data)
        copy = [tool("pg_basebackup"), *self._address(self.primary), "-D", data]
        copy += ["--checkpoint=fast", "--no-sync", "--no-manifest", "--wal-method=fetch"]
        subprocess.run(copy, check=True, **unprivileged())
        (data / "standby.signal").touch(0o644)
        self._node(self.standby).start()
        self.catch_up()

    def _node(self, node):
        return self.server.stores[node]

    def _address(self, node):
        return ["-h", self.server.folder, "-p", str(self.ports[node]), "-U", "postgres"]

    def _sql(self, node, *statements):
        psql = [tool("psql"), "-XqAt", *self._address(node), *(f"-c{it}" for it in statements)]
        return subprocess.check_output(psql, text=True).strip()


@kind("postgres-replicated")
def replicated(server, *arguments):
    """Its `restart` is a failover."""
    server.pair = Pair(server, arguments)
    server.restart = server.pair.fail_over
    server.addresses = server.pair.ports
    server.template = f"postgres://{LOGIN}127.0.0.1:{{}},127.0.0.1:{{}}/postgres"


@kind("postgres")
def plain(server, *arguments):
    server.addresses = [run(server, *arguments)]
    server.template = f"postgres://{LOGIN}127.0.0.1:{{}}/postgres"


@kind("postgres-tls")
def tls(server, *arguments):
    authority, chain, key = server.certificates()
    key.chmod(0o600)
    os.chown(key, unprivileged().get("user", -1), -1)
    plain(server, "--ssl=on", f"--ssl_cert_file={chain}", f"--ssl_key_file={key}", *arguments)
    server.template = f"postgresql://{LOGIN}localhost:{{}}/postgres?sslrootcert={authority}"
    server.template += "&sslmode=verify-full&channel_binding=require"


@kind("postgres-pgbouncer")
def pgbouncer(server, *arguments):
    backend, port, config = run(server, *arguments), server.free_port(), server.folder / "pool.ini"
    (server.folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
    config.write_text(
        f"""[databases]
        postgres = host=127.0.0.1 port={backend}
        [pgbouncer]
        listen_addr = 127.0.0.1
        listen_port = {port}
        unix_socket_dir =
        auth_type = md5
        auth_file = {server.folder / "users"}
        pool_mode = transaction
        default_pool_size = 3
        server_round_robin = 1
        server_login_retry = 0
        ignore_startup_parameters = options
        admin_users = {USER}
        """
    )
    server.run([program("pgbouncer", "pgbouncer"), config], port, proxy=True, **unprivileged())

    def pool_by(mode):
        console = f"postgres://{LOGIN}127.0.0.1:{port}/pgbouncer"
        subprocess.run([tool("psql"), "-Xq", console, f"-cSET pool_mode = '{mode}'"], check=True)

    server.pool_by = pool_by
    server.addresses = [port]
    server.template = f"postgres://{LOGIN}127.0.0.1:{{}}/postgres"
