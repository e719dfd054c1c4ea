//! A real GPU, through cudarc. The driver is loaded at run time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use cudarc::driver::{
    CudaContext, CudaModule, CudaSlice, CudaStream, DevicePtr, DriverError, LaunchConfig,
    PushKernelArg,
};
use cudarc::nvrtc::Ptx;

use super::compile::Compilers;
use super::driver::{Driver, Launch, Memory, failure};
use super::program::Program;
use crate::{Error, Result};

pub(super) struct Nvidia {
    stream: Arc<CudaStream>,
    name: String,
    architecture: i32,
    multiprocessors: usize,
    compilers: Compilers,
    modules: Mutex<HashMap<Program, Arc<CudaModule>>>,
}

fn describe(error: DriverError) -> Error {
    match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => failure("the GPU has too little free memory"),
        CUresult::CUDA_ERROR_NO_DEVICE => failure("the NVIDIA driver sees no GPU"),
        code => failure(format!("the NVIDIA driver reports {code:?}")),
    }
}

impl Nvidia {
    /// The first visible GPU.
    pub fn open() -> Result<Self> {
        // SAFETY: this only tries to load NVIDIA's library. Any other call would panic without it.
        if !unsafe { sys::is_culib_present() } {
            return Err(failure(
                "there is no NVIDIA GPU here, or its driver (libcuda) is not installed",
            ));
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
            compilers: Compilers::find(),
            modules: Mutex::default(),
        })
    }

    fn module(&self, program: Program) -> Result<Arc<CudaModule>> {
        Ok(match self.modules.lock().unwrap_or_else(PoisonError::into_inner).entry(program) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => {
                let load = |code| {
                    self.stream.context().load_module(Ptx::from_binary(code)).map_err(describe)
                };
                slot.insert(self.compilers.load(&program.source(), self.architecture, load)?)
                    .clone()
            }
        })
    }
}

impl Driver for Nvidia {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn architecture(&self) -> i32 {
        self.architecture
    }

    fn multiprocessors(&self) -> usize {
        self.multiprocessors
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        // SAFETY: any bytes are valid bytes.
        Ok(Box::new(Allocation(unsafe { self.stream.alloc::<u8>(bytes) }.map_err(describe)?)))
    }

    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        // cudarc does not do this before it looks a function up.
        self.stream.context().bind_to_thread().map_err(describe)?;
        let function =
            self.module(launch.program)?.load_function(launch.kernel).map_err(describe)?;
        let shape = LaunchConfig {
            grid_dim: (launch.blocks[0], launch.blocks[1], 1),
            block_dim: (launch.threads, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut call = self.stream.launch_builder(&function);
        for bytes in launch.arguments {
            // The driver gets a pointer to each argument, and knows its size from the kernel.
            call.arg(&bytes[0]);
        }
        // SAFETY: the caller's promise.
        unsafe { call.launch(shape) }.map(drop).map_err(describe)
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

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        // A copy from pageable memory has left `bytes` by the time that the call returns.
        self.0.stream().clone().memcpy_htod(bytes, &mut self.0).map_err(describe)
    }

    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        let stream = self.0.stream();
        stream
            .memcpy_dtoh(&self.0.slice(..bytes.len()), bytes)
            .and_then(|()| stream.synchronize())
            .map_err(describe)
    }
}
