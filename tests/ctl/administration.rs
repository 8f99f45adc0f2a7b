//! Users, vhosts, permissions, policies, limits and definitions. Standard output and exit codes
//! are those of `rabbitmqctl` 4.2.5.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use crate::{fixture::*, operator::*};

#[test]
fn users() {
    Broker::start(1).replay(
        r#"
        $ add_user ann one
        Adding user "ann" ...
        Done. Don't forget to grant the user permissions to some virtual hosts! See 'rabbitmqctl help set_permissions' to learn more.
        $ add_user ann two
        Adding user "ann" ...
        exit 70: User "ann" already exists
        $ set_user_tags ann monitoring custom
        Setting tags for user "ann" to [monitoring, custom] ...
        $ authenticate_user ann one
        Authenticating user "ann" ...
        Success
        $ change_password ann two
        Changing password for user "ann" ...
        $ -q authenticate_user ann one
        exit 65: invalid credentials
        $ list_users
        Listing users ...
        user→tags
        ann→[monitoring, custom]
        guest→[administrator]
        $ clear_password ann
        Clearing password for user "ann" ...
        $ -q set_user_tags ann
        $ -q authenticate_user ann two
        exit 65: invalid credentials
        $ delete_user ann
        Deleting user "ann" ...
        $ -q delete_user ann
        $ -q set_user_tags ann administrator
        exit 67: User "ann" does not exist
        $ -q change_password ann three
        exit 67: User "ann" does not exist
        $ -s list_users
        guest→[administrator]
        "#,
    );
}

#[test]
fn tags_and_password_change_apart() {
    let broker = Broker::start(1);
    broker.ctl(&["add_user", "ann", "one"]);
    broker.ctl(&["set_user_limits", "ann", r#"{"max-channels":3}"#]);
    broker.ctl(&["set_user_tags", "ann", "monitoring"]);
    broker.ctl(&["authenticate_user", "ann", "one"]);
    broker.ctl(&["change_password", "ann", "two"]);
    broker.ctl(&["clear_password", "ann"]);
    assert_eq!(broker.rows(&["list_users"])[0], "ann\t[monitoring]");
    assert!(broker.ctl(&["list_user_limits", "--user", "ann"]).contains("max-channels"));
}

#[test]
fn passwords_from_standard_input_and_hashes() {
    let broker = Broker::start(1);
    let piped = |arguments: &[&str], input| Outcome::of(broker.leveretctl().args(arguments), input);
    piped(&["add_user", "ann"], "").assert_fails(65, "Password is not provided");
    piped(&["add_user", "ann"], " two words \r\nignored\n").success();
    broker.ctl(&["authenticate_user", "ann", " two words "]);
    broker.ctl(&["change_password", "--", "ann", "--dashes"]);
    piped(&["authenticate_user", "ann"], "--dashes").success();

    piped(&["authenticate_user", "ann"], "\u{feff}--dashes\r\n").success();
    piped(&["change_password", "ann"], "a\0b\0").assert_fails(65, "UTF-16");

    let hash = piped(&["hash_password", "-q"], "hashed\n").success();
    broker.ctl(&["add_user", "bob", hash.trim(), "--pre-hashed-password"]);
    broker.ctl(&["authenticate_user", "bob", "hashed"]);
}

#[test]
fn vhosts_and_permissions() {
    Broker::start(1).replay(
        r#"
        $ add_vhost shop --description first --tags a,b --default-queue-type quorum
        Adding vhost "shop" ...
        $ -q add_vhost shop
        $ -q update_vhost_metadata shop --description second
        $ -s list_vhosts name description tags default_queue_type
        /→Default virtual host→[]→classic
        shop→second→[a, b]→quorum
        $ -s list_permissions -p shop
        $ set_permissions -p shop guest ^a\. .* ^$
        Setting permissions for user "guest" in vhost "shop" ...
        $ list_permissions -p shop
        Listing permissions for vhost "shop" ...
        user→configure→write→read
        guest→^a\.→.*→^$
        $ -q set_permissions -p none guest a a a
        exit 69: Virtual host 'none' does not exist
        $ -q set_permissions nobody a a a
        exit 67: User "nobody" does not exist
        $ -q set_permissions guest ( a a
        exit 69: (
        $ -q list_permissions -p none
        exit 65: Virtual host 'none' does not exist
        $ -q set_permissions_globally guest c w r
        $ list_user_permissions guest
        Listing permissions for user "guest" ...
        vhost→configure→write→read
        /→c→w→r
        shop→c→w→r
        $ clear_permissions guest
        Clearing permissions for user "guest" in vhost "/" ...
        $ -s list_permissions
        $ set_topic_permissions -p shop guest one w r
        Setting topic permissions on "one" for user "guest" in vhost "shop" ...
        $ -q set_topic_permissions -p shop guest two w r
        $ -q clear_topic_permissions -p shop guest one
        $ -q list_topic_permissions -p shop
        user→exchange→write→read
        guest→two→w→r
        $ -s list_user_topic_permissions guest
        shop→two→w→r
        $ -q clear_topic_permissions -p shop guest
        $ -s list_topic_permissions -p shop
        $ delete_vhost shop
        Deleting vhost "shop" ...
        $ -q delete_vhost shop
        exit 65: Virtual host 'shop' does not exist
        "#,
    );
}

#[test]
fn policies_and_limits() {
    Broker::start(1).replay(
        r#"
        $ set_policy short ^a {"max-length":1,"expires":5} --priority 2 --apply-to queues
        Setting policy "short" for pattern "^a" to "{"max-length":1,"expires":5}" with priority "2" for vhost "/" ...
        $ list_policies
        Listing policies for vhost "/" ...
        vhost→name→pattern→apply-to→definition→priority
        /→short→^a→queues→{"expires":5,"max-length":1}→2
        $ -q set_policy bad ^a {
        exit 69: Could not parse JSON document
        $ -q set_policy -p none short ^a {"max-length":1}
        exit 65: Virtual host 'none' does not exist
        $ -q set_operator_policy cap .* {"max-length":9}
        $ -s list_operator_policies
        /→cap→.*→all→{"max-length":9}→0
        $ -q clear_operator_policy cap
        $ clear_policy short
        Clearing policy "short" on vhost "/" ...
        $ -q clear_policy short
        exit 69: Parameter does not exist

        $ -q set_vhost_limits {"max-queues":3,"max-connections":4}
        $ list_vhost_limits
        Listing limits for vhost "/" ...
        {"max-connections":4,"max-queues":3}
        $ -q set_vhost_limits {"max-queues":5}
        $ -q list_vhost_limits --global
        vhost→limits
        /→{"max-queues":5}
        $ -q set_vhost_limits {"max-hares":1}
        exit 69: max-hares
        $ -q set_user_limits guest {"max-channels":3,"max-connections":4}
        $ -q clear_user_limits guest max-connections
        $ -q list_user_limits --user guest
        {"max-channels":3}
        $ -q clear_user_limits guest all
        $ -s list_user_limits --global
        "#,
    );
}

#[test]
fn definitions_move_between_brokers() {
    let [old, new] = [1, 2].map(Broker::start);
    old.ctl(&["add_user", "ann", "secret"]);
    old.ctl(&["set_permissions", "ann", ".*", ".*", ".*"]);
    old.raw().declare(durable_queue("jobs"));
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("definitions.json");
    let path = file.to_str().unwrap();

    new.try_ctl(&["import_definitions", path]).assert_fails(65, "cannot read");
    old.ctl(&["export_definitions", path]);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    new.ctl(&["import_definitions", path]);
    assert!(new.enter("ann", "secret", "/").unwrap().has_queue("jobs"));
    Outcome::of(new.leveretctl().arg("import_definitions"), "{").assert_fails(69, "");
}
