//! A real GPU, through cudarc. The driver is loaded at run time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use cudarc::driver::{
    CudaContext, CudaModule, CudaSlice, CudaStream, DevicePtr, DeviceRepr, DriverError,
    LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;

use super::compile;
use super::launch::{Arguments, Driver, Launch, Memory, Outcome, Variant};

// SAFETY: it is `repr(C)`, and holds only numbers.
unsafe impl DeviceRepr for Arguments {}

pub(super) struct Nvidia {
    stream: Arc<CudaStream>,
    name: String,
    architecture: i32,
    multiprocessors: usize,
    modules: Mutex<HashMap<Variant, Arc<CudaModule>>>,
}

fn describe(error: DriverError) -> String {
    match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => "the GPU has too little free memory".into(),
        CUresult::CUDA_ERROR_NO_DEVICE => "the NVIDIA driver sees no GPU".into(),
        code => format!("the NVIDIA driver reports {code:?}"),
    }
}

impl Nvidia {
    /// The first visible GPU.
    pub fn open() -> Outcome<Self> {
        // SAFETY: this only tries to load NVIDIA's library. Any other call would panic without it.
        if !unsafe { sys::is_culib_present() } {
            return Err(
                "there is no NVIDIA GPU here, or its driver (libcuda) is not installed".into()
            );
        }
        let context = CudaContext::new(0).map_err(describe)?;
        // SAFETY: all work goes to one stream, which keeps it in order without events.
        unsafe { context.disable_event_tracking() };
        let (major, minor) = context.compute_capability().map_err(describe)?;
        let multiprocessors =
            context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        Ok(Self {
            name: context.name().map_err(describe)?,
            architecture: 10 * major + minor,
            multiprocessors: multiprocessors.map_err(describe)? as usize,
            stream: context.default_stream(),
            modules: Mutex::default(),
        })
    }

    fn module(&self, variant: Variant) -> Outcome<Arc<CudaModule>> {
        Ok(match self.modules.lock().unwrap_or_else(PoisonError::into_inner).entry(variant) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => {
                let code = Ptx::from_binary(compile::cached(variant, self.architecture)?);
                slot.insert(self.stream.context().load_module(code).map_err(describe)?).clone()
            }
        })
    }
}

impl Driver for Nvidia {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn multiprocessors(&self) -> usize {
        self.multiprocessors
    }

    fn allocate(&self, bytes: usize) -> Outcome<Box<dyn Memory>> {
        // SAFETY: any bytes are valid bytes.
        Ok(Box::new(Allocation(unsafe { self.stream.alloc::<u8>(bytes) }.map_err(describe)?)))
    }

    unsafe fn launch(&self, launch: &Launch) -> Outcome<()> {
        let function =
            self.module(launch.variant)?.load_function(launch.kernel).map_err(describe)?;
        let shape = LaunchConfig {
            grid_dim: launch.blocks.into(),
            block_dim: (launch.threads, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: each kernel takes one `Arguments`, and the caller vouches for its addresses.
        unsafe { self.stream.launch_builder(&function).arg(&launch.arguments).launch(shape) }
            .map(drop)
            .map_err(describe)
    }
}

struct Allocation(CudaSlice<u8>);

impl Drop for Allocation {
    /// cudarc frees a slice in the context of the current thread, which may never have had one.
    fn drop(&mut self) {
        let _ = self.0.context().bind_to_thread();
    }
}

impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.0.device_ptr(self.0.stream()).0
    }

    fn write(&mut self, bytes: &[u8]) -> Outcome<()> {
        // A copy from pageable memory has left `bytes` by the time that the call returns.
        self.0.stream().clone().memcpy_htod(bytes, &mut self.0).map_err(describe)
    }

    fn read(&self, bytes: &mut [u8]) -> Outcome<()> {
        let stream = self.0.stream();
        stream.memcpy_dtoh(&self.0, bytes).and_then(|()| stream.synchronize()).map_err(describe)
    }
}
