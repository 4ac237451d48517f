//! Which node of a cluster has which keys.

use std::ops::RangeInclusive;

use crc16::{State, XMODEM};
use tslock_store::url::HostPort;

use crate::redis::resp::Value;

pub const SLOTS: u16 = 16384;

pub fn slot_of(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| Some(rest.split_once('}')?.0));
    State::<XMODEM>::calculate(tag.filter(|tag| !tag.is_empty()).unwrap_or(key).as_bytes()) % SLOTS
}

#[derive(Default)]
pub struct SlotMap {
    /// In order, each with an index into `primaries`.
    ranges: Vec<(RangeInclusive<u16>, usize)>,
    /// In the order of their first slots, which a failover leaves as it is.
    pub primaries: Vec<HostPort>,
    /// Those that have failed are left out.
    pub replicas: Vec<HostPort>,
    /// For each of `replicas`, an index into `primaries`.
    followed: Vec<usize>,
}

impl SlotMap {
    /// Reads the reply to `CLUSTER SLOTS`. A node with no address is on `own_host`.
    pub fn parse(reply: &Value, own_host: &str) -> Option<Self> {
        let number = |value: &Value| match *value {
            Value::Integer(number) => u16::try_from(number).ok(),
            _ => None,
        };
        let node = |node: &Value| {
            let [host, port, ..] = node.items() else { return None };
            let host = host.text().filter(|host| !host.is_empty()).unwrap_or(own_host);
            Some(HostPort { host: host.to_owned(), port: Some(number(port)?) })
        };
        let mut listed: Vec<_> = reply.items().iter().map(Value::items).collect();
        listed.sort_by_key(|range| range.first().and_then(number));
        let mut map = Self::default();
        for range in listed {
            let [first, last, primary, replicas @ ..] = range else { return None };
            let index = intern(&mut map.primaries, node(primary)?);
            map.ranges.push((number(first)?..=number(last)?, index));
            for replica in replicas {
                intern(&mut map.replicas, node(replica)?);
                map.followed.resize(map.replicas.len(), index);
            }
        }
        (!map.ranges.is_empty()).then_some(map)
    }

    pub fn owner(&self, slot: u16) -> Option<&HostPort> {
        let place = self.ranges.partition_point(|(range, _)| *range.end() < slot);
        let (_, index) = self.ranges.get(place).filter(|(range, _)| range.contains(&slot))?;
        Some(&self.primaries[*index])
    }

    pub fn replicas_of(&self, primary: &HostPort) -> impl Iterator<Item = &HostPort> {
        let index = self.primaries.iter().position(|it| it == primary);
        let replicas = self.replicas.iter().zip(&self.followed);
        replicas.filter(move |(_, followed)| Some(**followed) == index).map(|(replica, _)| replica)
    }

    pub fn unserved_slots(&self) -> usize {
        usize::from(SLOTS).saturating_sub(self.ranges.iter().map(|(range, _)| range.len()).sum())
    }
}

fn intern(nodes: &mut Vec<HostPort>, node: HostPort) -> usize {
    nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
        nodes.push(node);
        nodes.len() - 1
    })
}
