//! Passwords appear in no log, export or file.

use std::fs;

use crate::{operator::*, tenant::*};

#[test]
fn passwords_are_written_nowhere() {
    let passwords @ [first, second, wrong] = ["first-secret", "second-secret", "wrong-secret"];
    let folder = Folder::new();
    let (broker, raw) = folder.start(1);
    let mut written = broker.ctl(&["add_user", "ann", first]);
    written += &broker.ctl(&["change_password", "ann", second]);
    broker.ctl(&["set_permissions", "ann", ALL, ALL, ALL]);
    broker.enter("ann", second, "/").unwrap().close();
    assert_turned_away(broker.enter("ann", wrong, "/"), LOGIN_REFUSED);
    let malformed = connection::StartOk { response: wrong.into(), ..plain_login("", "") };
    written += &broker.greeted().send(malformed).next_close();
    let url = format!("http://ann:{wrong}@{}", broker.banner("http"));
    written += &Outcome::of(leveretctl(LEVERETCTL).args(["--url", &url, "status"]), "").stderr;
    written += &broker.ctl(&["export_definitions", "-"]);

    broker.program().signal(Signal::TERM);
    drop(raw);
    let log = broker.program().stderr.rest().join("\n");
    assert!(log.contains("ann"), "the log says who failed to log in");
    assert_eq!(broker.stop(Signal::TERM, || ()), Some(0));
    written += &log;
    for file in folder.files().iter().filter(|file| file.is_file()) {
        written += &String::from_utf8_lossy(&fs::read(file).unwrap());
    }
    for password in passwords {
        assert!(!written.contains(password), "{password}");
    }
}
