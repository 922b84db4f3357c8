//! Dependencies between the items of a batch. Linear in time and memory, with no recursion.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;

use crate::value::GraphError;

/// An acyclic graph over input indices.
pub(crate) struct Graph {
    /// For each item, how many of its needs have not succeeded.
    unmet: Vec<usize>,
    dependents: Lists,
    needs: Lists,
}

/// A list of indices for each item.
struct Lists {
    /// `entries[starts[i]..starts[i + 1]]` is the list of item `i`.
    starts: Vec<usize>,
    entries: Vec<usize>,
}

impl Lists {
    /// Each pair is an item and an entry of its list.
    fn new(items: usize, pairs: impl DoubleEndedIterator<Item = (usize, usize)> + Clone) -> Self {
        let mut starts = vec![0; items + 1];
        pairs.clone().for_each(|(item, _)| starts[item] += 1);
        (1..=items).for_each(|index| starts[index] += starts[index - 1]);
        // Each entry of `starts` is now the end of its list, and moves to the start as that fills.
        let mut entries = vec![0; starts[items]];
        for (item, entry) in pairs.rev() {
            starts[item] -= 1;
            entries[starts[item]] = entry;
        }
        Self { starts, entries }
    }

    fn of(&self, item: usize) -> &[usize] {
        &self.entries[self.starts[item]..self.starts[item + 1]]
    }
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
        let dependents = Lists::new(keys.len(), edges.iter().copied());
        let needs = Lists::new(keys.len(), edges.iter().map(|&(need, item)| (item, need)));
        let unmet = (0..keys.len()).map(|item| needs.of(item).len()).collect();
        let graph = Self { unmet, dependents, needs };
        match graph.find_cycle() {
            Some(cycle) => {
                Err(GraphError::Cycle { keys: cycle.iter().map(|&i| name(&keys[i])).collect() })
            }
            None => Ok(graph),
        }
    }

    /// The items in an order in which they could run, and what each would still lack after that.
    fn sort(&self) -> (Vec<usize>, Vec<usize>) {
        let mut unmet = self.unmet.clone();
        let mut order: Vec<usize> = (0..unmet.len()).filter(|&index| unmet[index] == 0).collect();
        let mut next = 0;
        while let Some(&index) = order.get(next) {
            meet(&mut unmet, self.dependents_of(index), |freed| order.push(freed));
            next += 1;
        }
        (order, unmet)
    }

    /// Each item that could never run needs another such item, so following those needs comes round.
    fn find_cycle(&self) -> Option<Vec<usize>> {
        let (_, unmet) = self.sort();
        let mut at = unmet.iter().position(|&count| count > 0)?;
        let (mut path, mut visited) = (Vec::new(), vec![false; unmet.len()]);
        while !std::mem::replace(&mut visited[at], true) {
            path.push(at);
            at = *self.needs_of(at).iter().find(|&&need| unmet[need] > 0)?;
        }
        let entry = path.iter().position(|&index| index == at)?;
        Some(path.split_off(entry))
    }

    /// Gives each item the best of its own place and those of all that depend on it.
    pub(super) fn inherit_places(&self, places: &mut [usize]) {
        for index in self.sort().0.into_iter().rev() {
            let dependents = self.dependents_of(index).iter();
            places[index] = dependents.map(|&other| places[other]).fold(places[index], usize::min);
        }
    }

    pub(super) fn dependents_of(&self, index: usize) -> &[usize] {
        self.dependents.of(index)
    }

    pub(super) fn needs_of(&self, index: usize) -> &[usize] {
        self.needs.of(index)
    }

    pub(super) fn is_free(&self, index: usize) -> bool {
        self.unmet[index] == 0
    }

    /// Calls `freed` for each item whose last need this was.
    pub(super) fn succeed(&mut self, index: usize, freed: impl FnMut(usize)) {
        meet(&mut self.unmet, self.dependents.of(index), freed);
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
