//! The remote side of `verify --host`. Only spike-seal itself calls it.

use std::io::{BufReader, IsTerminal, stdin, stdout};

use super::ui::Exit;
use crate::audit::remote;
use crate::{Error, Result};

pub fn run() -> Result<Exit> {
    if stdin().is_terminal() {
        return Err(Error::new("this command is the far end of another")
            .hint("run `spike-seal verify --host DEST` where the spike is"));
    }
    remote::serve(BufReader::new(stdin()), stdout()).map(|()| Exit::Done)
}
