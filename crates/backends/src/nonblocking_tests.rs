//! A connection that may not wait, given a reply one byte at a time.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use tslock_store::api::{Kind, Op, Reply, Request};

use crate::open::open;

/// `url` has `{}` for the server's address. `reply` must say that the record is `hello`.
fn reads_a_trickled_reply(url: &str, reply: &[u8]) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let store =
        open(&url.replace("{}", &listener.local_addr().unwrap().to_string())).unwrap().store;
    let deadline = tslock_runtime::now() + Duration::from_secs(20);
    let mut connection = store.connect(0, deadline).unwrap();
    let mut server = listener.accept().unwrap().0;
    server.set_nodelay(true).unwrap();
    assert!(connection.set_nonblocking(true));

    let key = Arc::new(store.key(Kind::Runs, "env", "job").unwrap());
    for ticket in [1, 2] {
        connection.send(ticket, Request::new(&key, Op::Read), deadline);
        for byte in reply {
            assert!(connection.receive(deadline).unwrap().is_none());
            server.write_all(&[*byte]).unwrap();
        }
        assert!(server.read(&mut [0; 1024]).unwrap() > 0);
        let mut tries = std::iter::repeat_with(|| connection.receive(deadline).unwrap());
        let answer = tries.find(|it| it.is_some() || tslock_runtime::now() > deadline).flatten();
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
    reads_a_trickled_reply("redis://{}", b"$5\r\nhello\r\n");
}
