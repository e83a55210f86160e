//! What each card touches, and the graph of which card must come after which.

use foldhash::HashMap;
use petgraph::Direction::Incoming;
use petgraph::algo::{astar, kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use prd_model::{Card, CardId, Config, Pattern, State};

use crate::Index;

/// One card that has not landed.
pub struct Node<'a> {
    pub card: &'a Card,
    /// Without those that everyone adds to, which order nothing.
    pub files: Vec<Pattern>,
    /// The areas that it changes or provides.
    pub changes: Vec<Pattern>,
    pub needs: Vec<Pattern>,
    provides: Vec<Pattern>,
}

impl<'a> Node<'a> {
    pub fn new(card: &'a Card, config: &Config) -> Self {
        let written = card.spec.files.iter().chain(&card.footprint.planned);
        let mut files: Vec<Pattern> = written
            .map(|file| Pattern::lenient(file))
            .chain(card.footprint.observed.iter().map(|file| Pattern::literal(file)))
            .collect();
        files.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        files.dedup_by(|a, b| a.as_str() == b.as_str());
        let mut node = Node { card, files, changes: Vec::new(), needs: Vec::new(), provides: Vec::new() };
        let by_path = config.tags.0.iter().filter(|(_, path)| node.files.iter().any(|file| file.overlaps(path)));
        for tag in card.spec.tags.iter().chain(by_path.map(|(tag, _)| tag)) {
            match tag.split_once(':') {
                Some(("needs", area)) => node.needs.push(Pattern::literal(area)),
                Some(("provides", area)) => {
                    node.changes.push(Pattern::literal(area));
                    // A tag that comes from a path may appear mid-run, when a cycle could no longer be refused.
                    node.provides.extend(card.spec.tags.contains(tag).then(|| Pattern::literal(area)));
                }
                _ => node.changes.push(Pattern::literal(tag)),
            }
        }
        node.files.retain(|file| !config.append_only.covers(file.as_str()));
        node
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dependency {
    After,
    Needs(String),
}

/// Cards that each come after the next. The first is repeated at the end.
#[derive(Debug, PartialEq)]
pub struct Cycle(pub Vec<CardId>);

/// The cards that have not landed, in order of id. An edge leads from a prerequisite to its dependant.
pub struct Analysis<'a> {
    pub nodes: Vec<Node<'a>>,
    graph: DiGraph<(), Dependency>,
}

impl<'a> Analysis<'a> {
    /// A prerequisite that is not among `unlanded` counts as met.
    pub fn new(unlanded: impl Iterator<Item = &'a Card>, config: &Config) -> Self {
        let mut nodes: Vec<Node> = unlanded.map(|card| Node::new(card, config)).collect();
        nodes.sort_by_key(|node| node.card.id);
        let mut graph = DiGraph::with_capacity(nodes.len(), 0);
        let index: HashMap<CardId, NodeIndex> = nodes.iter().map(|node| (node.card.id, graph.add_node(()))).collect();
        let mut providers = Index::new(0);
        for node in &nodes {
            node.provides.iter().for_each(|area| providers.insert(area, node.card));
        }
        // A dropped card waits for nothing, so it can close no cycle.
        for node in nodes.iter().filter(|node| node.card.state != State::Dropped) {
            let to = index[&node.card.id];
            for from in node.card.spec.after.iter().filter_map(|id| index.get(id)) {
                graph.add_edge(*from, to, Dependency::After);
            }
            for area in node.card.spec.tags.iter().filter_map(|tag| tag.strip_prefix("needs:")).map(Pattern::literal) {
                let cards = providers.overlapping(&area).flat_map(|(_, cards)| cards);
                for provider in cards.filter(|provider| provider.id != node.card.id) {
                    graph.add_edge(index[&provider.id], to, Dependency::Needs(area.as_str().to_owned()));
                }
            }
        }
        drop(providers);
        Analysis { nodes, graph }
    }

    pub fn position(&self, id: CardId) -> Option<usize> {
        self.nodes.binary_search_by_key(&id, |node| node.card.id).ok()
    }

    pub fn prerequisites(&self, node: usize) -> impl Iterator<Item = (usize, &Dependency)> {
        self.graph.edges_directed(NodeIndex::new(node), Incoming).map(|edge| (edge.source().index(), edge.weight()))
    }

    /// Every node, each before its prerequisites.
    pub fn dependants_first(&self) -> Vec<usize> {
        let order = toposort(&self.graph, None).unwrap_or_else(|_| self.graph.node_indices().collect());
        order.into_iter().rev().map(NodeIndex::index).collect()
    }

    /// A shortest cycle, through `through` if that card is on one.
    pub fn cycle(&self, through: CardId) -> Option<Cycle> {
        let looped = |group: &Vec<NodeIndex>| group.len() > 1 || self.graph.contains_edge(group[0], group[0]);
        let group = kosaraju_scc(&self.graph).into_iter().find(looped)?;
        let id = |node: &NodeIndex| self.nodes[node.index()].card.id;
        let start = *group.iter().find(|node| id(node) == through).or(group.iter().min())?;
        let (_, path) = astar(&self.graph, start, |node| self.graph.contains_edge(node, start), |_| 1, |_| 0)?;
        Some(Cycle([&start].into_iter().chain(path.iter().rev()).map(id).collect()))
    }
}
