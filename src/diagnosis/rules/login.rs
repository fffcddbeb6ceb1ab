//! Rules for a database that rejects a login, or lacks a user, a database or a table.
//!
//! They compare the settings of the client with those of the server. Passwords are compared
//! unmasked, so a cause names only the variables or options that hold them.

use percent_encoding::percent_decode_str;

use super::{Cause, Finding, Subject, matched_group, network, paths};
use crate::base::labelled;
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::{ContainerEvidence, Variable};
use crate::model::Mount;

/// The two sides of a database connection. Either may be the one that logged the error.
#[derive(Clone, Copy)]
struct Session<'a> {
    client: &'a ContainerEvidence,
    server: &'a ContainerEvidence,
}

struct Password<'a> {
    /// The name of the variable or the option that holds it.
    setting: &'a str,
    value: &'a str,
}

impl Password<'_> {
    /// Whether this password of a client is the `required` one. In a URL, it may be percent-encoded.
    fn matches(&self, required: &Self) -> bool {
        self.value == required.value || percent_decode_str(self.value).eq(required.value.bytes())
    }
}

pub fn explain_error(subject: Subject<'_>, error: &ReportedError) -> Option<Finding> {
    let missing_table = pattern!(r"(?i)(?:relation|table) [^ ]+ does(?: not|n't) exist");
    if missing_table.is_match(&error.message) {
        return check_skipped_init_scripts(find_session(subject, error)?.server);
    }
    let missing_database_or_user = pattern!(
        r#"(?i)(?:database|role|user) ["']([^"']+)["'] does not exist|unknown database '([^']+)'"#
    );
    if let Some(groups) = missing_database_or_user.groups(&error.text).next() {
        return explain_missing_name(
            subject,
            find_session(subject, error)?,
            matched_group(groups),
        );
    }
    if error.has(Symptom::LoginFailed) {
        return explain_failed_login(subject, find_session(subject, error)?, error);
    }
    None
}

/// The server has no database or user with this name.
fn explain_missing_name(subject: Subject<'_>, session: Session<'_>, name: &str) -> Option<Finding> {
    let server = session.server;
    let declared: Vec<&Variable> = ["_DB", "_DATABASE", "_USER"]
        .into_iter()
        .flat_map(|name_part| find_setup_variables(server, name_part))
        .collect();
    match declared.iter().find(|variable| variable.value == name) {
        Some(variable) => blame_old_data(server, &format_assignment(variable)),
        None => Some(blame_client(
            subject,
            session,
            unknown_name_cause(server, name, &declared),
        )),
    }
}

fn explain_failed_login(
    subject: Subject<'_>,
    session: Session<'_>,
    error: &ReportedError,
) -> Option<Finding> {
    let server = session.server;
    let declared_users = find_setup_variables(server, "_USER");
    let user = pattern!(r#"(?i)for user ["']([^"']+)["']"#).first_capture(&error.text);
    // `root` exists without being declared.
    if let Some(user) = user
        && user != "root"
        && !declared_users.is_empty()
        && declared_users.iter().all(|variable| variable.value != user)
    {
        return Some(blame_client(
            subject,
            session,
            unknown_name_cause(server, user, &declared_users),
        ));
    }

    let given = find_passwords(session.client);
    let required = passwords_of_user(find_passwords(server), user);
    let matching = required
        .iter()
        .find(|password| given.iter().any(|own| own.matches(password)));
    if let Some(password) = matching {
        return blame_old_data(server, password.setting);
    }
    let cause = wrong_password_cause(session, given.first(), required.first()?);
    Some(blame_client(subject, session, cause))
}

/// Narrows a server's passwords to those for `user`, where it has a separate one for `root`.
fn passwords_of_user<'a>(
    mut passwords: Vec<Password<'a>>,
    user: Option<&str>,
) -> Vec<Password<'a>> {
    let Some(user) = user else {
        return passwords;
    };
    let is_for_user =
        |password: &Password<'_>| password.setting.contains("ROOT") == (user == "root");
    if passwords.iter().any(is_for_user) {
        passwords.retain(is_for_user);
    }
    passwords
}

/// Returns the server's variables whose names contain `name_part`, except those for passwords.
fn find_setup_variables<'a>(server: &'a ContainerEvidence, name_part: &str) -> Vec<&'a Variable> {
    server
        .variables
        .iter()
        .filter(|variable| variable.name.contains(name_part) && !variable.name.contains("PASS"))
        .collect()
}

fn format_assignment(variable: &Variable) -> String {
    format!("{}={}", variable.name, variable.value)
}

fn unknown_name_cause(server: &ContainerEvidence, name: &str, declared: &[&Variable]) -> Cause {
    let assignments = declared.iter().copied().map(format_assignment);
    let setup = labelled(", but was set up with", assignments);
    let text = format!(
        "it asks for {name}, which {} does not have{setup}",
        server.name()
    );
    Cause::new(text, "use the same name on both sides")
}

fn wrong_password_cause(
    session: Session<'_>,
    given: Option<&Password<'_>>,
    required: &Password<'_>,
) -> Cause {
    let server = session.server.name();
    let server_setting = required.setting;
    let Some(Password { setting, value }) = given else {
        return Cause::new(
            format!(
                "{server} requires a password ({server_setting}), and none of its own variables holds one"
            ),
            "give it that password",
        );
    };
    if value.is_empty() {
        let text = format!(
            "its password in {setting} is empty, and {server} requires one ({server_setting})"
        );
        let unset = labelled(
            "compose finds no value for",
            &session.client.drift.unset_variables,
        );
        Cause::new(text, "set it").with_detail(unset)
    } else if value.trim_matches(['"', '\'', ' ', '\r']) == required.value {
        let text = format!(
            "its password in {setting} is {server_setting} of {server}, but with quotes or spaces around it"
        );
        Cause::new(text, "remove those")
    } else {
        let text = format!("its password in {setting} differs from {server_setting} of {server}");
        Cause::new(text, "use the same on both sides")
    }
}

fn blame_client(subject: Subject<'_>, session: Session<'_>, cause: Cause) -> Finding {
    if session.client.index == subject.container.index {
        Finding::Own(cause)
    } else {
        cause.blame_on(session.client)
    }
}

/// Both sides agree on `setting`, so the server's data must be older than it. A database's image
/// reads its setup variables only when its data directory is empty.
fn blame_old_data(server: &ContainerEvidence, setting: &str) -> Option<Finding> {
    // A command line option takes effect on every start.
    if setting.starts_with("--") {
        return None;
    }
    let data = paths::describe_mount(server, find_data_mount(server)?);
    let cause = Cause::new(
        format!(
            "{data} was probably set up before the present {setting}, which counts only on the first start"
        ),
        "make the change inside the database, or go back to the old value",
    );
    Some(cause.blame_on(server))
}

/// A database's image runs its init scripts only when its data directory is empty.
fn check_skipped_init_scripts(server: &ContainerEvidence) -> Option<Finding> {
    let scripts = server
        .mounts()
        .iter()
        .find(|mount| mount.destination.contains("initdb"))?;
    let text = format!(
        "the scripts in {} probably never ran: they run only on the first start, and {} already held data",
        scripts.destination,
        paths::describe_mount(server, find_data_mount(server)?)
    );
    Some(Cause::new(text, "run them by hand").blame_on(server))
}

/// Returns a writable mount, preferring one at a path that is declared as a volume.
fn find_data_mount(server: &ContainerEvidence) -> Option<&Mount> {
    server
        .mounts()
        .iter()
        .filter(|mount| mount.writable)
        .max_by_key(|mount| server.config().volumes.contains_key(&mount.destination))
}

/// Finds the subject's client if it is a database, and otherwise its likeliest database.
fn find_session<'a>(subject: Subject<'a>, error: &ReportedError) -> Option<Session<'a>> {
    let Subject {
        evidence,
        container,
    } = subject;
    let is_configured_for = |client: &ContainerEvidence, server: &ContainerEvidence| {
        let endpoints = client.configured_endpoints();
        endpoints
            .iter()
            .any(|endpoint| evidence.is_name_of(&endpoint.host, server))
    };
    let mut peers = subject.peers().into_iter();
    if container.is_database() {
        let client = peers.find(|peer| is_configured_for(peer, container))?;
        return Some(Session {
            client,
            server: container,
        });
    }

    let in_error = network::find_endpoint_in_error(subject, error);
    let server = peers
        .filter(|peer| peer.is_database())
        .max_by_key(|server| {
            let is_in_error = in_error
                .as_ref()
                .is_some_and(|endpoint| evidence.is_name_of(&endpoint.host, server));
            let has_password = !find_passwords(server).is_empty();
            (
                is_in_error,
                is_configured_for(container, server),
                has_password,
            )
        })?;
    Some(Session {
        client: container,
        server,
    })
}

/// Returns the unmasked passwords in a container's variables, and then those in its command.
fn find_passwords(container: &ContainerEvidence) -> Vec<Password<'_>> {
    let config = container.config();
    let mut passwords = Vec::new();
    // The password of a URL, or that of a connection string.
    let embedded = pattern!(r"://[^:/@]*:([^ ]*)@|(?i-u:password)=([^ ;]*)");
    for (setting, value) in config.env.iter().filter_map(|entry| entry.split_once('=')) {
        if let Some(groups) = embedded.groups(value).next() {
            passwords.push(Password {
                setting,
                value: matched_group(groups),
            });
        } else if pattern!(r"PASS(?:WORD|WD)?$|_PWD$").is_match(setting) {
            passwords.push(Password { setting, value });
        }
    }

    let arguments: Vec<&str> = config
        .cmd
        .iter()
        .flat_map(|argument| argument.split(' '))
        .collect();
    for pair in arguments.windows(2) {
        if let &[setting, value] = pair
            && pattern!(r"^--[a-z-]*pass[a-z]*$").is_match(setting)
        {
            passwords.push(Password { setting, value });
        }
    }
    passwords
}

#[cfg(test)]
mod tests {
    use super::*;

    fn password(setting: &'static str, value: &'static str) -> Password<'static> {
        Password { setting, value }
    }

    #[test]
    fn a_login_is_compared_with_the_password_of_its_own_user() {
        let settings_for = |user| -> Vec<&str> {
            let all = vec![
                password("MYSQL_PASSWORD", "a"),
                password("MYSQL_ROOT_PASSWORD", "b"),
            ];
            let narrowed = passwords_of_user(all, user);
            narrowed.iter().map(|password| password.setting).collect()
        };
        assert_eq!(settings_for(Some("root")), ["MYSQL_ROOT_PASSWORD"]);
        assert_eq!(settings_for(Some("app")), ["MYSQL_PASSWORD"]);
        assert_eq!(settings_for(None).len(), 2);
    }

    #[test]
    fn a_password_in_a_url_may_be_percent_encoded() {
        let required = password("POSTGRES_PASSWORD", "p@ss");
        assert!(password("DATABASE_URL", "p%40ss").matches(&required));
        assert!(!password("DATABASE_URL", "p%41ss").matches(&required));
    }
}
