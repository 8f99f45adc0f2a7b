//! Logging in and out as a browser does.

use crate::api::*;

const TOKEN: &str = "x-session-token";

struct Session {
    cookie: String,
    attributes: String,
    token: String,
}

impl Session {
    fn start(api: &Api) -> Self {
        let reply = api.with(TOKEN, "").send("POST", "session", "");
        let header = reply.headers.get("set-cookie").map(|it| it.to_str().unwrap().to_owned());
        let token = reply.is(201)["token"].as_str().unwrap().into();
        let (cookie, attributes) = header.as_ref().and_then(|it| it.split_once("; ")).unwrap();
        Self { cookie: cookie.into(), attributes: attributes.into(), token }
    }

    fn on(&self, api: &Api) -> Api {
        let cookies = format!("other=1; {}", self.cookie);
        api.anonymous().with("cookie", &cookies).with(TOKEN, &self.token)
    }
}

#[track_caller]
fn assert_ended(browser: &Api) {
    assert_eq!(browser.get("whoami").is(401)["error"], "session_ended");
}

#[test]
fn a_session_stands_for_the_password_until_it_is_ended() {
    let (_broker, guest) = start();
    let (session, other) = (Session::start(&guest), Session::start(&guest).on(&guest));
    assert_eq!(session.attributes, "Max-Age=28800; HttpOnly; SameSite=Strict");
    let browser = session.on(&guest);
    browser.create("queues/%2F/q");
    browser.post("session", json!({})).refuses(400, "password");
    guest.delete("session").refuses(400, "no session");

    let reply = browser.delete("session");
    assert!(reply.headers["set-cookie"].to_str().unwrap().contains("=; Max-Age=0;"));
    reply.is(204);
    assert_ended(&browser);
    assert_ended(&guest.with(TOKEN, &session.token));
    assert_eq!(other.read("whoami")["name"], "guest");
}

#[test]
fn neither_the_cookie_nor_the_token_is_enough() {
    let (_broker, guest) = start();
    let ([session, other], nobody) = ([(); 2].map(|()| Session::start(&guest)), guest.anonymous());
    let with_cookie = nobody.with("cookie", &session.cookie);
    for api in [&with_cookie, &with_cookie.with(TOKEN, "")] {
        api.get("whoami").refuses(401, "Login required");
    }
    assert_ended(&nobody.with(TOKEN, &session.token));
    assert_ended(&with_cookie.with(TOKEN, &other.token));
    session.on(&guest).with("sec-fetch-site", "same-site").delete("session").is(403);
    session.on(&guest).read("whoami");
}

#[test]
fn a_page_with_its_own_login_form_is_sent_no_challenge() {
    let (_broker, guest) = start();
    let untagged = guest.add_user("untagged", "");
    for api in [guest.login("guest", "wrong"), untagged, guest.anonymous()] {
        let reply = api.with(TOKEN, "").send("POST", "session", "");
        let headers = ["www-authenticate", "set-cookie"].map(|it| reply.headers.get(it));
        assert_eq!((reply.status, headers), (401, [None; 2]));
    }
}

#[test]
fn a_change_to_its_user_reaches_a_session_at_once() {
    let (_broker, guest) = start();
    let user = guest.add_user("user", "administrator");
    let browser = Session::start(&user).on(&guest);
    browser.read("users");
    guest.put("users/user", json!({"tags": "management"})).is(204);
    browser.get("users").refuses(401, "Not administrator user");

    let original = guest.read("users/user");
    let changes =
        [("PUT", json!({"password": "new"})), ("PUT", json!({"tags": ""})), ("DELETE", json!({}))];
    for (method, change) in changes {
        let browser = Session::start(&user).on(&guest);
        guest.send(method, "users/user", change.to_string()).is(204);
        assert_ended(&browser);
        assert!(guest.put("users/user", original.clone()).status < 300);
        assert_ended(&browser);
    }
}

#[test]
fn a_session_of_guest_holds_only_on_the_brokers_host() {
    let (_broker, guest) = start();
    let from_afar = |api: &Api| api.with("x-forwarded-for", "192.0.2.1");
    from_afar(&guest).send("POST", "session", "").is(401);
    assert_ended(&from_afar(&Session::start(&guest).on(&guest)));
    from_afar(&Session::start(&guest.add_user("user", "management")).on(&guest)).read("whoami");
}

#[test]
fn the_cookie_is_secure_behind_a_proxy_with_tls() {
    let (_broker, guest) = start();
    let proxied = guest.with("origin", "https://localhost").with("sec-fetch-site", "same-origin");
    assert!(Session::start(&proxied).attributes.ends_with("; Secure"));
}

#[test]
fn names_and_passwords_may_have_colons() {
    let (_broker, guest) = start();
    guest.put("users/team%3Aann", json!({"password": "a:b", "tags": "management"})).is(201);
    assert_eq!(guest.login("team:ann", "a:b").read("whoami")["name"], "team:ann");
    guest.login("team:ann", "b").get("whoami").is(401);
}
