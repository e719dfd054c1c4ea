//! The envelope of a model file: safetensors, with a version and a checksum.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Points;
use crate::io::Reading;

/// The version of the model format that is written. Earlier ones are read too.
pub const FORMAT_VERSION: u32 = 4;
/// The only metadata key: with more, safetensors would write them in no fixed order.
const KEY: &str = "hermite-bridge";
/// safetensors sorts by falling alignment and then by name, so these bytes end the file.
const CHECKSUM: &str = "~crc32";

/// Whether a file's start is that of a model.
pub(super) fn looks_like_ours(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(64)].windows(KEY.len()).any(|window| window == KEY.as_bytes())
}

/// Named arrays, as they are or will be in the file.
#[derive(Default)]
pub(super) struct Tensors(BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>)>);

impl Tensors {
    pub fn put(&mut self, name: String, shape: &[usize], values: &[f64]) {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.0.insert(name, (Dtype::F64, shape.to_vec(), bytes));
    }

    pub fn put_vector(&mut self, name: String, values: &[f64]) {
        self.put(name, &[values.len()], values);
    }

    pub fn put_json(&mut self, name: String, value: &impl Serialize) -> Reading<()> {
        let bytes = serde_json::to_vec(value)?;
        self.0.insert(name, (Dtype::U8, vec![bytes.len()], bytes));
        Ok(())
    }

    fn get(&self, name: &str, dtype: Dtype) -> Reading<(&[usize], &[u8])> {
        let tensor = self.0.get(name).filter(|tensor| tensor.0 == dtype);
        Ok(tensor
            .map(|(_, shape, bytes)| (&shape[..], &bytes[..]))
            .ok_or(format!("it lacks {name}"))?)
    }

    /// An array's finite values and its shape.
    pub fn array(&self, name: &str) -> Reading<(Vec<f64>, &[usize])> {
        let (shape, bytes) = self.get(name, Dtype::F64)?;
        let values: Vec<f64> =
            bytes.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes)).collect();
        if values.iter().all(|value| value.is_finite()) {
            Ok((values, shape))
        } else {
            Err(format!("{name} is not finite").into())
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn shaped(&self, name: &str, wanted: &[usize]) -> Reading<Vec<f64>> {
        match self.array(name)? {
            (values, shape) if shape == wanted => Ok(values),
            (_, shape) => Err(format!("{name} has the shape {shape:?}, not {wanted:?}").into()),
        }
    }

    pub fn vector(&self, name: &str, length: usize) -> Reading<Vec<f64>> {
        self.shaped(name, &[length])
    }

    pub fn points(&self, name: &str) -> Reading<Points> {
        match self.array(name)? {
            (values, &[_, dim]) => Ok(Points::new(dim, values)?),
            _ => Err(format!("{name} is not a matrix").into()),
        }
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Reading<T> {
        Ok(serde_json::from_slice(self.get(name, Dtype::U8)?.1)?)
    }

    pub fn json_or_default<T: DeserializeOwned + Default>(&self, name: &str) -> Reading<T> {
        if self.has(name) { self.json(name) } else { Ok(T::default()) }
    }

    /// The file's bytes. `description` must have a field `version`.
    pub fn seal(mut self, description: &impl Serialize) -> Reading<Vec<u8>> {
        self.0.insert(CHECKSUM.into(), (Dtype::U8, vec![4], vec![0; 4]));
        let views = self.0.iter().map(|(name, (dtype, shape, bytes))| {
            Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?))
        });
        let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(description)?)]);
        let mut bytes =
            safetensors::serialize(views.collect::<Reading<Vec<_>>>()?, Some(metadata))?;
        let (body, checksum) = bytes.split_last_chunk_mut().ok_or("the file came out empty")?;
        *checksum = crc32fast::hash(body).to_le_bytes();
        Ok(bytes)
    }

    /// Only the description in a file's bytes.
    pub fn describe<T: DeserializeOwned>(bytes: &[u8]) -> Reading<T> {
        Ok(serde_json::from_str(&description(bytes)?)?)
    }

    /// The tensors and the description in a file's bytes.
    pub fn open<T: DeserializeOwned>(bytes: &[u8]) -> Reading<(Self, T)> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            version: u32,
        }
        const DAMAGED: &str = "it is damaged: its checksum does not match";

        let description = &description(bytes)?;
        let is_whole = bytes
            .split_last_chunk()
            .is_some_and(|(body, sum)| crc32fast::hash(body).to_le_bytes() == *sum);
        // The version comes first, since a later format may check itself in another way.
        match serde_json::from_str(description) {
            Ok(Versioned { version }) if version > FORMAT_VERSION => {
                let advice = if is_whole {
                    "upgrade hermite-bridge"
                } else {
                    "it is damaged, or needs a newer hermite-bridge"
                };
                return Err(format!("it has format version {version}, and this release reads up to {FORMAT_VERSION}; {advice}").into());
            }
            _ if !is_whole => return Err(DAMAGED.into()),
            _ => {}
        }
        let owned = |(name, view): (String, TensorView)| {
            (name, (view.dtype(), view.shape().to_vec(), view.data().to_vec()))
        };
        let tensors =
            Self(SafeTensors::deserialize(bytes)?.tensors().into_iter().map(owned).collect());
        Ok((tensors, serde_json::from_str(description)?))
    }
}

fn description(bytes: &[u8]) -> Reading<String> {
    let (_, header) =
        SafeTensors::read_metadata(bytes).map_err(|cause| match looks_like_ours(bytes) {
            true => format!("it is cut off or damaged: {cause}"),
            false => "it is not a model from `hbridge fit`, or its start is damaged".to_owned(),
        })?;
    let description = header.metadata().as_ref().and_then(|metadata| metadata.get(KEY).cloned());
    Ok(description.ok_or("it is not a model from `hbridge fit`, or its header is damaged")?)
}
