//! Dependencies between the items of a batch. Linear in time and memory, with no recursion.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;

use crate::value::GraphError;

/// An acyclic graph over input indices.
pub(crate) struct Graph {
    /// For each item, how many of its needs have not succeeded.
    unmet: Vec<usize>,
    /// `dependents[starts[i]..starts[i + 1]]` are the items that need item `i`.
    starts: Vec<usize>,
    dependents: Vec<usize>,
}

impl Graph {
    /// `needs(i)` lists the keys that the item with `keys[i]` needs.
    pub(crate) fn new<K: Hash + Eq + Debug, D: IntoIterator<Item = K>>(
        keys: &[K],
        needs: impl Fn(usize) -> D,
    ) -> Result<Self, GraphError> {
        let name = |key: &K| format!("{key:?}");
        let mut indices = HashMap::with_capacity(keys.len());
        for (index, key) in keys.iter().enumerate() {
            if indices.insert(key, index).is_some() {
                return Err(GraphError::DuplicateKey { key: name(key) });
            }
        }
        let mut edges = Vec::new();
        for (dependent, own) in keys.iter().enumerate() {
            for key in needs(dependent) {
                let unknown = || GraphError::UnknownKey { key: name(&key), needed_by: name(own) };
                edges.push((*indices.get(&key).ok_or_else(unknown)?, dependent));
            }
        }
        let graph = Self::from_edges(keys.len(), &edges);
        match graph.find_cycle(&edges) {
            Some(cycle) => {
                Err(GraphError::Cycle { keys: cycle.iter().map(|&i| name(&keys[i])).collect() })
            }
            None => Ok(graph),
        }
    }

    /// Each edge is a dependency and its dependent.
    fn from_edges(items: usize, edges: &[(usize, usize)]) -> Self {
        let (mut unmet, mut starts) = (vec![0; items], vec![0; items + 1]);
        for &(dependency, dependent) in edges {
            unmet[dependent] += 1;
            starts[dependency] += 1;
        }
        for index in 1..=items {
            starts[index] += starts[index - 1];
        }
        // Each entry of `starts` is now the end of its list, and moves to the start as that fills.
        let mut dependents = vec![0; edges.len()];
        for &(dependency, dependent) in edges.iter().rev() {
            starts[dependency] -= 1;
            dependents[starts[dependency]] = dependent;
        }
        Self { unmet, starts, dependents }
    }

    /// Rehearses a run in which everything succeeds. Each item that is left needs another such item,
    /// so following those needs comes round.
    fn find_cycle(&self, edges: &[(usize, usize)]) -> Option<Vec<usize>> {
        let mut unmet = self.unmet.clone();
        let mut free: Vec<usize> = (0..unmet.len()).filter(|&index| unmet[index] == 0).collect();
        while let Some(index) = free.pop() {
            meet(&mut unmet, self.dependents_of(index), |freed| free.push(freed));
        }
        let mut at = unmet.iter().position(|&count| count > 0)?;
        let mut blocker = vec![None; unmet.len()];
        for &(dependency, dependent) in edges.iter().filter(|edge| unmet[edge.0] > 0) {
            blocker[dependent] = Some(dependency);
        }
        let mut path = Vec::new();
        while let Some(next) = blocker[at].take() {
            path.push(std::mem::replace(&mut at, next));
        }
        let entry = path.iter().position(|&index| index == at)?;
        Some(path.split_off(entry))
    }

    pub(super) fn dependents_of(&self, index: usize) -> &[usize] {
        &self.dependents[self.starts[index]..self.starts[index + 1]]
    }

    pub(super) fn is_free(&self, index: usize) -> bool {
        self.unmet[index] == 0
    }

    /// Calls `freed` for each item whose last need this was.
    pub(super) fn succeed(&mut self, index: usize, freed: impl FnMut(usize)) {
        let mut unmet = std::mem::take(&mut self.unmet);
        meet(&mut unmet, self.dependents_of(index), freed);
        self.unmet = unmet;
    }

    /// Calls `skip(dependent, dependency)` downstream of a failure, as far as it returns true.
    pub(super) fn fail(&self, index: usize, mut skip: impl FnMut(usize, usize) -> bool) {
        let mut failed = vec![index];
        while let Some(dependency) = failed.pop() {
            let dependents = self.dependents_of(dependency).iter();
            failed.extend(dependents.filter(|&&dependent| skip(dependent, dependency)));
        }
    }
}

fn meet(unmet: &mut [usize], dependents: &[usize], mut freed: impl FnMut(usize)) {
    for &dependent in dependents {
        unmet[dependent] -= 1;
        if unmet[dependent] == 0 {
            freed(dependent);
        }
    }
}
