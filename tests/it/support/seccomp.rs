//! Runs a program on what looks like a kernel that lacks a system call.
#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

/// Makes `call` fail with ENOSYS: always, or only when its argument at an index has a value.
pub fn refuse(command: &mut Command, call: libc::c_long, only: Option<(u32, u32)>) -> &mut Command {
    skip(command, call, only, libc::ENOSYS)
}

/// The same, but the call is reported to have worked.
pub fn feign(command: &mut Command, call: libc::c_long, only: Option<(u32, u32)>) -> &mut Command {
    skip(command, call, only, 0)
}

fn skip(
    command: &mut Command,
    call: libc::c_long,
    only: Option<(u32, u32)>,
    errno: i32,
) -> &mut Command {
    const NUMBER: u32 = std::mem::offset_of!(libc::seccomp_data, nr) as u32;
    const ARGUMENTS: u32 = std::mem::offset_of!(libc::seccomp_data, args) as u32;
    let (offset, value) =
        only.map_or((NUMBER, call as u32), |(index, value)| (ARGUMENTS + 8 * index, value));
    let statement = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        statement(BPF_LD | BPF_W | BPF_ABS, NUMBER, 0),
        statement(BPF_JMP | BPF_JEQ | BPF_K, call as u32, 3),
        statement(BPF_LD | BPF_W | BPF_ABS, offset, 0),
        statement(BPF_JMP | BPF_JEQ | BPF_K, value, 1),
        statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | errno as u32, 0),
        statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let install = move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the program outlives the call.
        match unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    };
    // SAFETY: `install` allocates nothing.
    unsafe { command.pre_exec(install) }
}
