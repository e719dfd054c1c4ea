//! The basis of the network simplex method: a spanning tree that carries a feasible plan.

const NONE: u32 = u32::MAX;
/// The relative error of a potential between two recomputations.
pub(super) const NOISE: f64 = 1e-13;

/// Sinks are numbered after the sources.
#[derive(Clone, Copy)]
pub(super) struct Arc {
    pub source: u32,
    pub sink: u32,
    pub cost: f64,
}

#[derive(Clone, Copy)]
struct Links {
    first_child: u32,
    next_sibling: u32,
}

/// Each node but the root, 0, holds the arc to its parent.
pub(super) struct Tree {
    sources: usize,
    parents: Vec<u32>,
    /// The nodes in each node's subtree.
    sizes: Vec<u32>,
    links: Vec<Links>,
    previous_siblings: Vec<u32>,
    pub costs: Vec<f64>,
    pub flows: Vec<i128>,
    /// Along each arc of the tree, the source's minus the sink's is the cost.
    pub potentials: Vec<f64>,
    /// The median size of a potential.
    pub scale: f64,
    /// Room for every node.
    queue: Vec<u32>,
}

impl Tree {
    /// The tree of the given arcs and their flows, which must span all the nodes.
    pub fn new(sources: usize, arcs: &[(Arc, i128)]) -> Self {
        let count = arcs.len() + 1;
        let mut tree = Self {
            sources,
            parents: vec![NONE; count],
            sizes: vec![1; count],
            links: vec![Links { first_child: NONE, next_sibling: NONE }; count],
            previous_siblings: vec![NONE; count],
            costs: vec![0.0; count],
            flows: vec![0; count],
            potentials: vec![0.0; count],
            scale: 0.0,
            queue: vec![NONE; count + 1],
        };
        let mut neighbours = vec![Vec::new(); count];
        for &(arc, flow) in arcs {
            neighbours[arc.source as usize].push((arc.sink, arc.cost, flow));
            neighbours[arc.sink as usize].push((arc.source, arc.cost, flow));
        }
        let mut order = vec![0];
        for next in 0..count {
            let node = order[next];
            for &(child, cost, flow) in &neighbours[node as usize] {
                if child != tree.parents[node as usize] {
                    tree.attach(child, node, cost, flow);
                    order.push(child);
                }
            }
        }
        for &node in order[1..].iter().rev() {
            tree.sizes[tree.parents[node as usize] as usize] += tree.sizes[node as usize];
        }
        tree.recompute_potentials();
        tree
    }

    pub fn reduced_cost(&self, arc: &Arc) -> f64 {
        arc.cost - self.potentials[arc.source as usize] + self.potentials[arc.sink as usize]
    }

    /// The part of an arc's reduced cost that may be rounding.
    pub fn noise(&self, arc: &Arc) -> f64 {
        NOISE
            * (self.scale
                + self.potentials[arc.source as usize].abs()
                + self.potentials[arc.sink as usize].abs())
    }

    /// Clears the rounding that pivots have left in the potentials. They are summed with their
    /// errors carried, and centred on their median, so that a far outlier costs the others no digits.
    pub fn recompute_potentials(&mut self) {
        let count = self.list_subtree(0);
        let mut sums = vec![(0.0f64, 0.0); count];
        for &node in &self.queue[1..count] {
            let (node, (high, low)) = (node as usize, sums[self.parents[node as usize] as usize]);
            let step = if node < self.sources { self.costs[node] } else { -self.costs[node] };
            let sum = high + step;
            sums[node] = (sum, low + ((high - (sum - (sum - high))) + (step - (sum - high))));
        }
        let median = *sums.clone().select_nth_unstable_by(count / 2, |a, b| a.0.total_cmp(&b.0)).1;
        self.potentials =
            sums.iter().map(|(high, low)| (high - median.0) + (low - median.1)).collect();
        let mut sizes: Vec<f64> = self.potentials.iter().map(|potential| potential.abs()).collect();
        self.scale = *sizes.select_nth_unstable_by(count / 2, f64::total_cmp).1;
    }

    /// Sends as much as possible round the cycle that `arc` closes, and swaps it into the tree.
    pub fn pivot(&mut self, arc: &Arc) {
        let (ends, sources) = ([arc.source, arc.sink], self.sources);
        // Going up from an end, the arcs above nodes of that end's own kind lose flow.
        let loses = |node: u32, side: usize| (node as usize >= sources) == (side == 1);
        let (mut climbers, mut leaving) = (ends, (i128::MAX, NONE, 0));
        while climbers[0] != climbers[1] {
            let side =
                usize::from(self.sizes[climbers[1] as usize] < self.sizes[climbers[0] as usize]);
            let node = climbers[side];
            if loses(node, side) && self.flows[node as usize] < leaving.0 {
                leaving = (self.flows[node as usize], node, side);
            }
            climbers[side] = self.parents[node as usize];
        }
        let (amount, cut, cut_side) = leaving;
        let moved = self.sizes[cut as usize];
        for (side, mut node) in ends.into_iter().enumerate() {
            let mut growth = if side == cut_side { 0 } else { moved as i32 };
            while node != climbers[0] {
                self.flows[node as usize] += if loses(node, side) { -amount } else { amount };
                self.sizes[node as usize] = self.sizes[node as usize].wrapping_add_signed(growth);
                growth = if node == cut { -(moved as i32) } else { growth };
                node = self.parents[node as usize];
            }
        }
        // The potentials of the smaller of the two parts move, so that the new arc's sum is right.
        self.detach(cut);
        let shift = if cut_side == 0 { self.reduced_cost(arc) } else { -self.reduced_cost(arc) };
        let (top, shift) =
            if 2 * moved as usize <= self.sizes.len() { (cut, shift) } else { (0, -shift) };
        let count = self.list_subtree(top);
        self.queue[..count].iter().for_each(|&node| self.potentials[node as usize] += shift);

        // The part that was cut off hangs from the new arc, so the path up to the cut turns over.
        let (mut node, mut parent, mut cost, mut flow, mut size) =
            (ends[cut_side], ends[1 - cut_side], arc.cost, amount, moved);
        loop {
            let at = node as usize;
            let old = (self.parents[at], self.costs[at], self.flows[at], self.sizes[at]);
            if node != cut {
                self.detach(node);
            }
            self.attach(node, parent, cost, flow);
            self.sizes[at] = size;
            if node == cut {
                return;
            }
            (node, parent, cost, flow, size) = (old.0, node, old.1, old.2, moved - old.3);
        }
    }

    fn attach(&mut self, node: u32, parent: u32, cost: f64, flow: i128) {
        let (at, next) =
            (node as usize, std::mem::replace(&mut self.links[parent as usize].first_child, node));
        if next != NONE {
            self.previous_siblings[next as usize] = node;
        }
        (self.parents[at], self.links[at].next_sibling, self.previous_siblings[at]) =
            (parent, next, NONE);
        (self.costs[at], self.flows[at]) = (cost, flow);
    }

    fn detach(&mut self, node: u32) {
        let (next, previous) = (
            std::mem::replace(&mut self.links[node as usize].next_sibling, NONE),
            self.previous_siblings[node as usize],
        );
        match previous {
            NONE => self.links[self.parents[node as usize] as usize].first_child = next,
            _ => self.links[previous as usize].next_sibling = next,
        }
        if next != NONE {
            self.previous_siblings[next as usize] = previous;
        }
    }

    /// Lists the subtree of a node without siblings in the queue, parents first, and counts it.
    fn list_subtree(&mut self, top: u32) -> usize {
        // Breadth first and without branches, so that the loads of many nodes are under way at once.
        let (queue, mut next, mut end) = (&mut self.queue[..], 0, 1);
        queue[0] = top;
        while next < end {
            let Links { first_child, next_sibling } = self.links[queue[next] as usize];
            queue[end] = first_child;
            end += usize::from(first_child != NONE);
            queue[end] = next_sibling;
            end += usize::from(next_sibling != NONE);
            next += 1;
        }
        end
    }
}
