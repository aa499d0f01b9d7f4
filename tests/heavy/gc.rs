//! `gc` with real mounts, and as a user whom permissions bind.

use crate::support::Rows;
use crate::user::User;

#[test]
fn a_repository_on_an_unmounted_disk_survives_a_purge() {
    let mut rows = Rows::shell().drafted();
    let script = rows.script(
        "cd $OUTSIDE; mkdir disk real; mount -t tmpfs none real; mount --bind real disk; cp -R repo disk
        spike-seal -C disk/repo lock; spike-seal -C disk/repo open ../../work; (cd work; fix; spike-seal verify)
        spike-seal -C disk/repo kill; umount disk
        spike-seal gc --purge | grep 'not mounted'
        mount --bind real disk; spike-seal -C disk/repo show --diff | grep '+fields'
        rm -rf disk/repo; spike-seal gc --purge; rmdir state/repos",
    );
    rows.write("../script", script);
    User::Root.sh(&mut rows, "unshare --mount bash ../script").exits(0);
}

#[test]
fn a_read_only_folder_in_a_room_goes_and_a_read_only_pool_is_reported() {
    let mut rows = Rows::shell().drafted();
    let script = "spike-seal lock; cd ../state/repos/*/rooms
        mkdir -p 0/tree/cache/closed; touch 0/tree/cache/closed/a; chmod 0 0/tree/cache/closed
        chmod 500 0/tree/cache .
        spike-seal gc || echo exit $?
        chmod 700 .; spike-seal gc; test ! -e 0";
    User::Ordinary.sh(&mut rows, script).exits(0).says("could not be freed").says("exit 2");
}
