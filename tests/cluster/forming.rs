//! Founding, joining and leaving.

use crate::harness::*;

#[test]
fn blank_nodes_that_start_at_once_form_one_cluster() {
    let cluster = Cluster::start(3);
    cluster[2].ctl(&["add_vhost", "shared"]);
    crate::support::eventually("it is shared", || {
        cluster[0].rows(&["list_vhosts"]) == ["/", "shared"]
    });
}
