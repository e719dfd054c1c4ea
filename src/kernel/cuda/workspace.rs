//! Vectors that stay on the device, in memory that is reserved once.

use std::cell::RefCell;
use std::rc::Rc;

use bytemuck::Zeroable;

use super::driver::failure;
use super::gpu::{Buffer, Gpu, MAX_BLOCKS, launch, striding};
use crate::Result;

/// `MAX_TERMS` of kernels/vectors.cu.
const MAX_TERMS: usize = 17;
const SLOTS: usize = 2 * MAX_TERMS;

/// The twin of `Terms` there.
#[derive(Clone, Copy, bytemuck::Pod, Zeroable)]
#[repr(C)]
pub(super) struct Terms {
    vectors: [u64; MAX_TERMS],
    factors: [f64; MAX_TERMS],
    count: u64,
}

impl Terms {
    /// They, and their common length.
    pub fn of(terms: &[(f64, &DeviceVector)]) -> (Self, usize) {
        let (mut own, length) =
            (Self { count: terms.len() as u64, ..Self::zeroed() }, terms[0].1.len());
        for (k, (factor, vector)) in terms.iter().enumerate() {
            (own.factors[k], own.vectors[k]) = (*factor, vector.address(length));
        }
        (own, length)
    }
}

type Spare = Rc<RefCell<Vec<Buffer>>>;

/// Clones share their entries. All work is done in order, so the memory of the last may serve again at once.
#[derive(Clone)]
pub(crate) struct DeviceVector(Rc<Lease>);

struct Lease {
    buffer: Option<Buffer>,
    length: usize,
    spare: Spare,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.spare.borrow_mut().extend(self.buffer.take());
    }
}

impl DeviceVector {
    pub fn len(&self) -> usize {
        self.0.length
    }

    /// For a kernel that takes it to have `length` entries.
    pub(super) fn address(&self, length: usize) -> u64 {
        assert_eq!(self.len(), length, "vectors on the device differ in length");
        self.0.buffer.as_ref().map_or(0, |buffer| buffer.address())
    }

    pub fn download(&self) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.len()];
        self.0.buffer.iter().try_for_each(|it| it.read(bytemuck::cast_slice_mut(&mut values)))?;
        Ok(values)
    }
}

/// A square matrix, and its side.
pub(crate) struct DeviceMatrix(Buffer, usize);

pub(crate) struct Workspace {
    pub(in crate::kernel) gpu: &'static Gpu,
    spare: Spare,
    longest: usize,
    /// What the blocks of a reducing kernel leave, and their totals.
    pub(super) tallies: Buffer,
    totals: Buffer,
}

impl Workspace {
    /// With room for `count` vectors of at most `longest` entries.
    pub(in crate::kernel) fn new(gpu: &'static Gpu, count: usize, longest: usize) -> Result<Self> {
        let spare = (0..count).map(|_| gpu.allocate(8 * longest)).collect::<Result<Vec<_>>>()?;
        let (tallies, totals) = (gpu.allocate(16 * SLOTS * MAX_BLOCKS)?, gpu.allocate(16 * SLOTS)?);
        Ok(Self { gpu, spare: Rc::new(spare.into()), longest, tallies, totals })
    }

    pub(in crate::kernel) fn multiprocessors(&self) -> usize {
        self.gpu.driver.multiprocessors()
    }

    fn lease(
        &self,
        length: usize,
        fill: impl FnOnce(&mut Buffer) -> Result<()>,
    ) -> Result<DeviceVector> {
        let spare = self.spare.borrow_mut().pop().filter(|_| length <= self.longest);
        let mut buffer =
            spare.ok_or_else(|| failure("too few vectors were reserved on the GPU"))?;
        fill(&mut buffer)?;
        Ok(DeviceVector(Rc::new(Lease { buffer: Some(buffer), length, spare: self.spare.clone() })))
    }

    /// A vector that `launch` writes, given its address.
    pub(super) fn computed(
        &self,
        length: usize,
        launch: impl FnOnce(u64) -> Result<()>,
    ) -> Result<DeviceVector> {
        self.lease(length, |buffer| launch(buffer.address()))
    }

    pub fn upload(&self, values: &[f64]) -> Result<DeviceVector> {
        self.lease(values.len(), |buffer| buffer.write(bytemuck::cast_slice(values)))
    }

    pub fn upload_matrix(&self, matrix: faer::MatRef<f64>) -> Result<DeviceMatrix> {
        assert_eq!(matrix.nrows(), matrix.ncols(), "the matrix must be square");
        let entries: Vec<f64> = matrix.row_iter().flat_map(|row| row.iter().copied()).collect();
        Ok(DeviceMatrix(self.gpu.upload(&entries)?, matrix.nrows()))
    }

    /// The sum and the largest in each of the first `slots`, of the last kernel, which strode over `length`.
    pub(super) fn totals(&self, slots: usize, length: usize) -> Result<Vec<[f64; 2]>> {
        let mut totals = vec![[0.0; 2]; slots];
        // SAFETY: both have room for any slot.
        unsafe {
            launch!(
                self.gpu,
                "conclude",
                [slots, 1],
                self.tallies.address(),
                striding(length)[0],
                self.totals.address()
            )
        }?;
        self.totals.read(bytemuck::cast_slice_mut(&mut totals)).map(|()| totals)
    }

    /// Σ factor·vector. It tallies the largest entry.
    pub fn combination(&self, terms: &[(f64, &DeviceVector)]) -> Result<DeviceVector> {
        let (terms, length) = Terms::of(terms);
        // SAFETY: here and below, each vector's address is checked against the length that the kernel gets.
        self.computed(length, |out| unsafe {
            launch!(
                self.gpu,
                "combine",
                striding(length),
                terms,
                out,
                length,
                self.tallies.address()
            )
        })
    }

    /// A combination x, less log Σ exp(x).
    pub fn normalised(&self, terms: &[(f64, &DeviceVector)]) -> Result<DeviceVector> {
        let (logs, tallies) = (self.combination(terms)?, self.tallies.address());
        let (length, address) = (logs.len(), logs.address(logs.len()));
        // SAFETY: as above.
        unsafe {
            launch!(self.gpu, "sum_exponentials", striding(length), address, length, tallies)?;
            launch!(self.gpu, "normalise", striding(length), address, length, tallies)?;
        }
        Ok(logs)
    }

    /// Each pair's product, and the largest magnitude in its second vector.
    pub fn products(&self, pairs: &[[&DeviceVector; 2]]) -> Result<Vec<[f64; 2]>> {
        let (length, mut addresses) = (pairs[0][0].len(), [[0u64; 2]; SLOTS]);
        for (k, pair) in pairs.iter().enumerate() {
            addresses[k] = pair.map(|vector| vector.address(length));
        }
        // SAFETY: as above.
        unsafe {
            launch!(
                self.gpu,
                "products",
                [striding(length)[0], pairs.len()],
                addresses,
                length,
                self.tallies.address()
            )
        }?;
        self.totals(pairs.len(), length)
    }

    /// `factor`·`matrix`·`vector`.
    pub fn multiply(
        &self,
        factor: f64,
        matrix: &DeviceMatrix,
        vector: &DeviceVector,
    ) -> Result<DeviceVector> {
        let (entries, side) = (matrix.0.address(), matrix.1);
        // SAFETY: as above.
        self.computed(side, |out| unsafe {
            launch!(self.gpu, "multiply", [side, 1], entries, vector.address(side), factor, out)
        })
    }
}
