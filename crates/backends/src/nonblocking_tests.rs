//! A connection that may not wait, given a reply one byte at a time.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::Duration;

use tslock_store::api::{Kind, Op, Reply, Request};

use crate::open::open;

/// `url` has `{}` for the socket's path. `reply` must say that the record is `hello`.
fn reads_a_trickled_reply(url: &str, reply: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path).unwrap();
    let store = open(&url.replace("{}", path.to_str().unwrap())).unwrap().store;
    let deadline = tslock_runtime::now() + Duration::from_secs(20);
    let mut connection = store.connect(0, deadline).unwrap();
    let mut server = listener.accept().unwrap().0;
    assert!(connection.set_nonblocking(true));

    let key = Arc::new(store.key(Kind::Runs, "env", "job").unwrap());
    for ticket in [1, 2] {
        connection.send(ticket, Request::new(&key, Op::Read), deadline);
        for byte in reply {
            assert!(connection.receive(deadline).unwrap().is_none());
            server.write_all(&[*byte]).unwrap();
        }
        assert!(server.read(&mut [0; 1024]).unwrap() > 0);
        let answer = connection.receive(deadline).unwrap();
        let Some((answered, Ok(Reply::Read(Some(stored))))) = answer else { panic!("{answer:?}") };
        assert_eq!((answered, &*stored.value), (ticket, "hello"));
    }
}

#[test]
fn memcached_in_binary() {
    let head = [0x81, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0];
    let reply = [&head[..], &7_u64.to_be_bytes(), &[0; 4], b"hello"].concat();
    reads_a_trickled_reply("memcached://{}", &reply);
}

#[test]
fn memcached_in_text() {
    let reply = b"VALUE tslock:env:job 0 5 7\r\nhello\r\nEND\r\n";
    reads_a_trickled_reply("memcached://{}?protocol=text", reply);
}

#[test]
fn redis() {
    reads_a_trickled_reply("unix://{}", b"$5\r\nhello\r\n");
}
