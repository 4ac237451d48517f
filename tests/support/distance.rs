//! A relay on loopback that makes a server seem far away, and doesn't limit how much is in flight.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::support::Server;

/// The server's URL, with this much added to each round trip.
pub fn url_at(server: &Server, round_trip: Duration) -> String {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.ports[0]);
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { return };
            pass_on(client.try_clone().unwrap(), server.try_clone().unwrap(), round_trip / 2);
            pass_on(server, client, round_trip / 2);
        }
    });
    server.url.replace(&format!(":{target}"), &format!(":{port}"))
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    to.set_nodelay(true).unwrap();
    let (sender, in_transit) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + delay, buffer[..count].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_transit {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
