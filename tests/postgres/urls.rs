//! URLs as other clients' users have them.

use crate::PAGE;
use crate::database::{connect, examples, fails_with, is_refused, locks};
use crate::psql::{Psql, folder, sql, url};
use crate::support::Server;

#[test]
fn the_pages_urls_work() {
    let server = Server::start("postgres-tls");
    sql(&server, "ALTER ROLE app PASSWORD 'secret'; CREATE SCHEMA ops AUTHORIZATION app");
    let (port, folder) = (server.ports[0], folder(&server).display().to_string());
    let lines = examples(PAGE, "text").next().unwrap().lines();
    for example in lines.filter(|line| cfg!(unix) || !line.contains("/run/postgresql")) {
        let url = example
            .replace("db:5432", &format!("localhost:{port}"))
            .replace("/billing", "/postgres")
            .replace("/etc/ssl/db", &folder)
            .replace("/run/postgresql", &format!("{folder}&port={port}"));
        locks(&connect(&url));
    }
    assert_eq!(sql(&server, "SELECT name FROM ops.locks"), "prod:job");
}

#[test]
fn libpqs_parameters_mean_what_they_do_there() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    psql.run("ALTER ROLE app PASSWORD 'a+b c'; CREATE SCHEMA ops AUTHORIZATION app");
    let port = server.ports[0];
    let client = connect(&format!(
        "postgresql://other@other.invalid/other?host=127.0.0.1&port={port}&user=app\
         &password=a+b%20c&dbname=postgres&application_name=billing&connect_timeout=30\
         &options=-c%20search_path%3Dops&target_session_attrs=read-write&gssencmode=disable"
    ));
    locks(&client);
    assert_eq!(psql.run("SELECT name FROM ops.shedlock"), "job");
    let user = "SELECT usename FROM pg_stat_activity WHERE application_name = 'billing'";
    assert_eq!(psql.run(user), "app");

    if cfg!(unix) {
        let socket = folder(&server).display().to_string().replace('/', "%2F");
        let url = format!("postgres://app@{socket}:{port}/postgres?sslmode=require&schema=ops");
        locks(&connect(&url));
    }

    server.tell("freeze");
    fails_with(&connect(&url(&server, "connect_timeout=1")), "within the URL's connect_timeout");
}

#[test]
fn other_clients_spellings_choose_the_same_database_and_table() {
    let server = Server::start("postgres");
    sql(&server, "CREATE SCHEMA ops AUTHORIZATION app");
    let parameters = "database=postgres&currentSchema=OPS,public&ApplicationName=billing";
    let client = connect(&url(&server, parameters).replace("/postgres?", "/other?"));
    locks(&client);
    assert_eq!(sql(&server, "SELECT name FROM ops.shedlock"), "job");
    let user = "SELECT usename FROM pg_stat_activity WHERE application_name = 'billing'";
    assert_eq!(sql(&server, user), "app");
}

#[test]
fn what_cannot_be_honoured_is_refused_with_its_cause() {
    for (rest, cause) in [
        (&*",other.invalid".repeat(20), "more than 16 hosts"),
        ("?host=a.invalid,b.invalid&port=1,2,3", "differ in length"),
        ("?port=big", "port is \"big\""),
        ("?connect_timeout=5s", "connect_timeout is \"5s\""),
        ("?sslmode=on", "sslmode is \"on\""),
        ("?sslmode=verify-ca", "needs sslrootcert"),
        ("?sslmode=disable&ca_file=ca.pem", "sslmode is disable"),
        ("?sslrootcert=a.pem&ca_file=b.pem", "both"),
        ("?sslkey=me.key", "no sslcert"),
        ("?sslmod=require", "unknown parameter \"sslmod\""),
        ("?target_session_attrs=standby", "target_session_attrs is"),
        ("?gssencmode=require", "gssencmode is"),
        ("?ssl=true&sslmode=disable", "contradict"),
        ("?sslcrl=revoked.pem", "sslcrl is not supported"),
        ("?sslpassword=s3cret", "sslpassword is not supported"),
        ("?service=billing", "service is not supported"),
        ("?servicefile=services.conf", "servicefile is not supported"),
        ("?oauth_client_secret=s3cret", "oauth_client_secret is not supported"),
        ("?sslhostnameverifier=a.B", "sslhostnameverifier is not supported"),
        ("?replication=database", "replication is not supported"),
        ("?sslsni=0", "sslsni is"),
        ("?sslnegotiation=direct&sslmode=disable", "contradict"),
        ("?targetServerType=secondary", "targetServerType is"),
        ("?readOnly=true", "readOnly is"),
        ("?dbname=a&database=b", "dbname twice"),
        ("?pool_max_cons=4", "unknown parameter \"pool_max_cons\""),
        ("?require_auth=md5,!none", "require_auth must"),
        ("?max_connections=0", "at least 1"),
        ("?schema=", "schema is"),
    ] {
        is_refused(&format!("postgres://app:s3cret@db.invalid{rest}"), cause);
    }
}

#[test]
fn other_clients_parameters_are_accepted() {
    let server = Server::start("postgres");
    locks(&connect(&url(&server, "schema=public")));
    for parameters in [
        // libpq
        "keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3\
         &tcp_user_timeout=9000&client_encoding=LATIN1&fallback_application_name=x&sslsni=1\
         &sslcompression=0&sslnegotiation=postgres&sslcertmode=allow&requiressl=0&krbsrvname=x\
         &gsslib=gssapi&gssdelegation=0&load_balance_hosts=random&min_protocol_version=3.0",
        "host=db.invalid&hostaddr=127.0.0.1",
        // asyncpg, psycopg and SQLAlchemy
        "ssl=prefer&prepared_statement_cache_size=0&statement_cache_size=0&command_timeout=60\
         &async_fallback=true&prepare_threshold=0&search_path=public",
        // Prisma, and Supabase through Vercel
        "schema=public&pgbouncer=true&connection_limit=1&pool_timeout=0&socket_timeout=10\
         &max_idle_connection_lifetime=300&sslaccept=accept_invalid_certs&supa=base-pooler.x",
        // node-postgres and pgx
        "binary=true&uselibpqcompat=true&pool_max_conns=10&default_query_exec_mode=exec",
        // pgJDBC
        "prepareThreshold=0&reWriteBatchedInserts=true&targetServerType=primary&readOnly=false\
         &gssEncMode=allow&connectTimeout=30&tcpKeepAlive=true",
    ] {
        locks(&connect(&url(&server, parameters)));
    }
    for scheme in ["postgresql+psycopg2:", "postgresql+asyncpg:", "JDBC:postgresql:", "postgis:"] {
        locks(&connect(&server.url.replace("postgres:", scheme)));
    }
}

#[test]
fn a_plus_in_options_is_a_plus_unless_it_sets_off_a_switch() {
    let server = Server::start("postgres");
    let mut psql = Psql::open(&server);
    locks(&connect(&server.url));
    psql.run("ALTER TABLE shedlock ADD zone text DEFAULT current_setting('my.zone', true)");
    for options in ["-c%20my.zone%3DEtc/GMT+1", "-c+geqo%3Doff+-c+my.zone%3DEtc%2FGMT%2B1"] {
        psql.run("DELETE FROM shedlock");
        locks(&connect(&url(&server, &format!("options={options}"))));
        assert_eq!(psql.run("SELECT zone FROM shedlock"), "Etc/GMT+1");
    }
}

#[test]
fn a_huge_parameter_is_shortened_in_its_error() {
    let (server, huge) = (Server::start("postgres-tls"), "x".repeat(50_000));
    let names = "table schema host hostaddr port connect_timeout max_connections sslmode ssl \
        sslrootcert sslcert require_auth user dbname options";
    for name in names.split(' ') {
        let client = tslock::Client::connect(&url(&server, &format!("{name}={huge}")));
        let error = client.and_then(|client| client.status("job")).unwrap_err().to_string();
        assert!(error.len() < 1000, "{name}: {} bytes", error.len());
    }
}
