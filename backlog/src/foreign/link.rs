//! Checks keys and dependencies, and turns subtasks into dependencies.

use std::collections::{BTreeSet, HashMap};

use petgraph::graph::{DiGraph, NodeIndex};

use super::fields::LeftOut;
use super::{Error, Foreign, Item, Status};

/// Real subtasks nest a few deep. Past this, parents form a loop.
const DEEPEST: usize = 32;

pub struct Entry {
    pub item: Item,
    pub parent: Option<String>,
}

/// An item's index, then that of its prerequisite.
type Edge = (usize, usize);

pub fn link(entries: Vec<Entry>, mut left_out: LeftOut) -> Result<Foreign, Error> {
    let mut index: HashMap<&str, usize> = HashMap::new();
    for (at, Entry { item, .. }) in entries.iter().enumerate() {
        if let Some(first) = index.insert(&item.key, at) {
            let first = entries[first].item.place.clone();
            return Err(Error::Duplicate { place: item.place.clone(), key: item.key.clone(), first });
        }
    }
    let mut edges = BTreeSet::new();
    let mut parents = Vec::new();
    for (at, Entry { item, parent }) in entries.iter().enumerate() {
        let mut find = |key: &String| match index.get(key.as_str()) {
            Some(&found) => Ok(Some(found)),
            // These tools delete old work and leave the links to it. A finished item waits for nothing anyway.
            None if item.status != Status::Idea => {
                left_out.add("links from finished items to ones that no longer exist");
                Ok(None)
            }
            None => Err(Error::Unknown { place: item.place.clone(), key: item.key.clone(), missing: key.clone() }),
        };
        for key in &item.after {
            edges.extend(find(key)?.map(|first| (at, first)));
        }
        parents.push(parent.as_ref().map(find).transpose()?.flatten());
    }

    let mut waits_for_child = Vec::new();
    let mut inherited = Vec::new();
    for (at, Entry { item, .. }) in entries.iter().enumerate() {
        let ancestors: Vec<usize> = std::iter::successors(parents[at], |&above| parents[above]).take(DEEPEST).collect();
        if ancestors.len() == DEEPEST {
            return Err(Error::record(
                &item.place,
                format!("the parents of {} loop, or nest {DEEPEST} deep", item.key),
            ));
        }
        // A dropped subtask would keep its parent waiting for ever.
        waits_for_child.extend(parents[at].filter(|_| item.status != Status::Dropped).map(|parent| (parent, at)));
        for above in ancestors {
            // A parent that lists its own subtask says nothing about the others.
            let prerequisites =
                edges.range((above, 0)..(above + 1, 0)).filter(|(_, first)| parents[*first] != Some(above));
            inherited.extend(prerequisites.map(|&(_, first)| (at, first)));
        }
    }
    for implied in [waits_for_child, inherited] {
        for _ in 0..add_acyclic(&mut edges, implied, entries.len()) {
            left_out.add("orderings of subtasks that would form a cycle");
        }
    }

    let keys: Vec<String> = entries.iter().map(|entry| entry.item.key.clone()).collect();
    let items = entries.into_iter().enumerate().map(|(at, Entry { item, .. })| {
        let after = edges.range((at, 0)..(at + 1, 0)).map(|&(_, first)| keys[first].clone()).collect();
        Item { after, ..item }
    });
    Ok(Foreign { items: items.collect(), left_out: left_out.lines() })
}

/// Adds the edges that lie on no cycle, and counts the rest.
fn add_acyclic(edges: &mut BTreeSet<Edge>, mut implied: Vec<Edge>, items: usize) -> usize {
    implied.retain(|edge| !edges.contains(edge));
    let node = NodeIndex::<u32>::new;
    let graph = DiGraph::<(), ()>::from_edges(edges.iter().chain(&implied).map(|&(a, b)| (node(a), node(b))));
    let mut component = vec![0; items];
    for (number, members) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| component[member.index()] = number);
    }
    let (safe, cyclic): (Vec<_>, Vec<_>) = implied.into_iter().partition(|&(a, b)| component[a] != component[b]);
    edges.extend(safe);
    cyclic.len()
}
