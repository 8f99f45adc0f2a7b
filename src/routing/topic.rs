//! Topic exchanges: a trie of patterns, run as an automaton that is in several nodes at once.
//! Each node is visited at most once per word, so no run of `#` makes matching exponential.

use slab::Slab;

use super::{Destination, Destinations, KeyMap};

type NodeId = u32;
const ROOT: NodeId = 0;

#[derive(Clone, Default)]
struct Node {
    words: KeyMap<NodeId>,
    star: Option<NodeId>,
    hash: Option<NodeId>,
    destinations: Destinations,
}

impl Node {
    fn child(&self, word: &[u8]) -> Option<NodeId> {
        match word {
            b"*" => self.star,
            b"#" => self.hash,
            _ => self.words.get(word).copied(),
        }
    }

    fn set_child(&mut self, word: &[u8], child: Option<NodeId>) {
        match (word, child) {
            (b"*", _) => self.star = child,
            (b"#", _) => self.hash = child,
            (_, Some(child)) => self.words.insert(word, child),
            (_, None) => self.words.remove(word),
        }
    }

    /// Whether a further word of the key can lead anywhere from here.
    #[inline]
    fn takes_words(&self) -> bool {
        self.star.is_some() || !self.words.is_empty()
    }
}

#[derive(Clone)]
pub(super) struct Trie {
    nodes: Slab<Node>,
}

impl Default for Trie {
    fn default() -> Self {
        Self { nodes: Slab::from_iter([(ROOT as usize, Node::default())]) }
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    /// Nodes reached by exactly the words so far, and those that the next word reaches.
    current: Vec<NodeId>,
    next: Vec<NodeId>,
    /// `#` nodes that lead on. Once entered they stay active, since `#` takes any further word.
    lasting: Vec<NodeId>,
    /// For each `#` node, the last pass that entered it.
    entered: Vec<u64>,
    pass: u64,
}

/// An empty key has no words, while `a.` has two.
#[inline]
fn words(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    key.split(|&byte| byte == b'.').skip(usize::from(key.is_empty()))
}

impl Trie {
    pub fn bind(&mut self, pattern: &[u8], to: Destination) {
        let mut at = ROOT as usize;
        for word in words(pattern) {
            at = self.nodes[at].child(word).unwrap_or_else(|| {
                let child = self.nodes.insert(Node::default()) as NodeId;
                self.nodes[at].set_child(word, Some(child));
                child
            }) as usize;
        }
        self.nodes[at].destinations.add(to);
    }

    pub fn unbind(&mut self, pattern: &[u8], to: Destination) {
        let (mut at, mut path) = (ROOT as usize, Vec::new());
        for word in words(pattern) {
            path.push((at, word));
            at = self.nodes[at].child(word).expect("the pattern was bound") as usize;
        }
        self.nodes[at].destinations.remove(to);
        for (parent, word) in path.into_iter().rev() {
            let node = &self.nodes[at];
            if !node.destinations.is_empty() || node.takes_words() || node.hash.is_some() {
                break;
            }
            self.nodes.remove(at);
            self.nodes[parent].set_child(word, None);
            at = parent;
        }
    }

    #[inline(never)]
    pub fn route(&self, key: &[u8], scratch: &mut Scratch, found: &mut impl FnMut(Destination)) {
        scratch.pass += 1;
        if scratch.entered.len() < self.nodes.capacity() {
            scratch.entered.resize(self.nodes.capacity(), 0);
        }
        scratch.lasting.clear();
        scratch.next.clear();
        self.enter(ROOT, scratch, found);
        for word in words(key) {
            std::mem::swap(&mut scratch.current, &mut scratch.next);
            scratch.next.clear();
            if !scratch.lasting.is_empty() {
                scratch.current.extend_from_slice(&scratch.lasting);
            }
            for index in 0..scratch.current.len() {
                let node = &self.nodes[scratch.current[index] as usize];
                if let Some(&child) = node.words.get(word) {
                    self.enter(child, scratch, found);
                }
                if let Some(child) = node.star {
                    self.enter(child, scratch, found);
                }
            }
            if scratch.next.is_empty() && scratch.lasting.is_empty() {
                return;
            }
        }
        for &id in &scratch.next {
            self.nodes[id as usize].destinations.report(found);
        }
    }

    /// Activates a node and the `#` nodes after it. Patterns that end in one of those have
    /// matched, whatever follows.
    #[inline(always)]
    fn enter(&self, id: NodeId, scratch: &mut Scratch, found: &mut impl FnMut(Destination)) {
        let mut node = &self.nodes[id as usize];
        if node.takes_words() || !node.destinations.is_empty() {
            scratch.next.push(id);
        }
        while let Some(hash) = node.hash
            && std::mem::replace(&mut scratch.entered[hash as usize], scratch.pass) != scratch.pass
        {
            node = &self.nodes[hash as usize];
            node.destinations.report(found);
            if node.takes_words() {
                scratch.lasting.push(hash);
            }
        }
    }
}
