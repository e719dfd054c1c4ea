//! Limited-memory BFGS directions.
//!
//! The two loops run on products that are taken all at once, so that a GPU is seldom asked for a number.

use std::collections::VecDeque;

use super::semi_dual::SemiDual;
use crate::Result;

/// The secants that are kept. Each costs five passes over a vector, which is little beside a kernel sum.
pub(super) const MEMORY: usize = 16;

/// Recent steps s, each with the change y of the gradient that it caused. The newest is first.
pub(super) struct History<P: SemiDual> {
    secants: VecDeque<Secant<P::Vector>>,
}

struct Secant<V> {
    step: V,
    change: V,
    /// y·s, for its own step and then for each older one.
    products: Vec<f64>,
    /// s·∇F, where the last step ended.
    slope: f64,
}

impl<P: SemiDual> History<P> {
    pub fn new() -> Self {
        Self { secants: VecDeque::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.secants.is_empty()
    }

    pub fn clear(&mut self) {
        self.secants.clear();
    }

    /// Takes note of a step that ended at `gradient`.
    pub fn record(
        &mut self,
        problem: &P,
        [step, change]: [P::Vector; 2],
        gradient: &P::Vector,
    ) -> Result<()> {
        let steps = || std::iter::once(&step).chain(self.secants.iter().map(|it| &it.step));
        let pairs: Vec<_> = [&change, gradient]
            .into_iter()
            .flat_map(|other| steps().map(move |it| [it, other]))
            .collect();
        let mut products = problem.products(&pairs)?;
        let slopes = products.split_off(pairs.len() / 2);
        self.secants.iter_mut().zip(&slopes[1..]).for_each(|(secant, &slope)| secant.slope = slope);
        if products[0] > 0.0 {
            self.secants.truncate(MEMORY - 1);
            self.secants.push_front(Secant { step, change, products, slope: slopes[0] });
        }
        Ok(())
    }

    /// −H·`gradient`, where H is the linear map `preconditioner`, corrected by the secants. The gradient
    /// is the last that was recorded.
    pub fn direction(
        &self,
        problem: &P,
        gradient: &P::Vector,
        preconditioner: impl Fn(&P::Vector) -> Result<P::Vector>,
    ) -> Result<P::Vector> {
        let (secants, mut shares) = (&self.secants, Vec::<f64>::new());
        for (k, secant) in secants.iter().enumerate() {
            let taken: f64 =
                (0..k).map(|newer| shares[newer] * secants[newer].products[k - newer]).sum();
            shares.push((-secant.slope - taken) / secant.products[0]);
        }
        let changes = secants.iter().zip(&shares).map(|(secant, share)| (-share, &secant.change));
        let rest = problem
            .combination(&[(-1.0, gradient)].into_iter().chain(changes).collect::<Vec<_>>())?;
        let first = preconditioner(&rest)?;
        if secants.is_empty() {
            return Ok(first);
        }
        let overlaps =
            problem.products(&secants.iter().map(|it| [&it.change, &first]).collect::<Vec<_>>())?;
        for (k, secant) in secants.iter().enumerate().rev() {
            let added: f64 = (k + 1..secants.len())
                .map(|older| shares[older] * secant.products[older - k])
                .sum();
            shares[k] -= (overlaps[k] + added) / secant.products[0];
        }
        let steps = secants.iter().zip(shares).map(|(secant, share)| (share, &secant.step));
        problem.combination(&[(1.0, &first)].into_iter().chain(steps).collect::<Vec<_>>())
    }
}
