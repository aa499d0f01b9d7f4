//! The evidence gate: five files say what a model call must return, may cost, and how to undo it.

mod bound;
mod call;
mod file;
mod rollback;
mod shape;
mod usage;

use std::path::{Path, PathBuf};

pub use bound::Bound;
pub use call::{Call, Spent};

use crate::settings::json::Document;
use crate::{Error, Result, files, text};
use file::EvidenceFile;
use rollback::Rollback;
use shape::Shape;

/// The largest output, or usage report, that is read.
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

/// Each file's name and starting text.
const FILES: [(&str, &str); 5] = [
    ("input.schema.json", include_str!("template/input.schema.json")),
    ("required_fields.txt", include_str!("template/required_fields.txt")),
    ("cost_bound.txt", include_str!("template/cost_bound.txt")),
    ("rollback.sh", include_str!("template/rollback.sh")),
    ("failure.json", include_str!("template/failure.json")),
];

/// The five files, checked to be complete and consistent. They are held in memory, where a call
/// cannot rewrite them.
pub struct Evidence {
    pub bound: Bound,
    pub warnings: Vec<String>,
    shape: Shape,
    rollback: Rollback,
    files: [EvidenceFile; 5],
}

impl Evidence {
    pub fn load(dir: &Path) -> Result<Self> {
        let [schema, fields, bound, rollback, failure] =
            FILES.map(|(name, _)| EvidenceFile::read(dir.join(name)));
        let files = [schema?, fields?, bound?, rollback?, failure?];
        let [schema, fields, bound, rollback, failure] = &files;
        let shape = Shape::new(schema, fields)?;
        let ((bound, warnings), rollback) = (Bound::parse(bound)?, Rollback::new(rollback)?);
        shape.must_reject(failure)?;
        Ok(Self { bound, warnings, shape, rollback, files })
    }

    /// Succeeds only if the file is an output of the agreed shape.
    pub fn check(&self, output: &Path) -> Result<()> {
        self.check_bytes(output, &super::read_stream(output, MAX_OUTPUT_BYTES)?)
    }

    fn check_bytes(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        let not_json = |error: Error| error.during("output is not valid JSON");
        // The next program reads these very bytes, so nothing such as a final Ctrl-Z is trimmed.
        let text = match encoding_rs::Encoding::for_bom(bytes) {
            Some(_) => text::decode(name.display(), bytes),
            None => String::from_utf8(bytes.to_vec())
                .map_err(|_| Error::new(format!("{} is not UTF-8", name.display()))),
        };
        let text = text.map_err(not_json)?;
        self.shape.check(&Document::json(name.display(), &text).map_err(not_json)?.value)
    }
}

/// Writes those files of the starting set that are missing, and returns them.
pub fn init(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for (name, content) in FILES {
        let path = dir.join(name);
        if !files::exists(&path) {
            files::replace(&path, content)?;
            if content.starts_with("#!") {
                files::set_mode(&path, 0o755)?;
            }
            written.push(path);
        }
    }
    Ok(written)
}
