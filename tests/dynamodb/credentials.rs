//! AWS's chain of credentials, through the command, in an environment that has nothing else.

use serde_json::json;
use tempfile::TempDir;

use crate::database::{connect, fails_with, locks};
use crate::state;
use crate::support::{Server, at_home};

const KEY: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "AKIDMADEUP"), ("AWS_SECRET_ACCESS_KEY", "s3cr@t/pass\n")];

struct Machine {
    server: Server,
    home: TempDir,
    endpoint: String,
}

impl Machine {
    fn new() -> Self {
        let (server, home) = (Server::start("dynamodb"), TempDir::new().unwrap());
        std::fs::create_dir(home.path().join(".aws")).unwrap();
        Self { endpoint: format!("http://127.0.0.1:{}", server.ports[0]), server, home }
    }

    /// Gives the file's path.
    fn save(&self, name: &str, text: &str) -> String {
        std::fs::write(self.home.path().join(name), text).unwrap();
        self.home.path().join(name).display().to_string()
    }

    /// Runs a job that keeps a history, or gives the error.
    fn run(&self, variables: &[(&str, &str)]) -> Result<(), String> {
        let mut command = at_home(&self.home, "tslock");
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_REGION", "eu-west-1");
        command.env("AWS_ENDPOINT_URL_DYNAMODB", &self.endpoint);
        command.env("AWS_ENDPOINT_URL_STS", format!("{}/sts", self.endpoint));
        command.envs(variables.iter().copied()).env("TSLOCK_URL", "dynamodb://locks?timeout=20s");
        let output =
            command.args(["run", "job", "--keep-for", "1h", "--", "echo", "ran"]).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(!errors.contains("s3cr"), "{errors}");
        assert_eq!(output.status.success(), output.stdout == b"ran\n", "{errors}");
        if output.status.success() && errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    #[track_caller]
    fn fails_with(&self, variables: &[(&str, &str)], cause: &str) {
        let error = self.run(variables).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }

    fn issued(&self) -> usize {
        state(&self.server, json!({}))["keys"].as_object().unwrap().len() - 1
    }
}

#[test]
#[ignore = "make test-dynamodb"]
fn keys_and_the_region_come_from_the_environment_or_a_profile() {
    let machine = Machine::new();
    machine.fails_with(&[], "needs credentials");
    machine.run(&[KEY[0], KEY[1], ("AWS_SESSION_TOKEN", "")]).unwrap();
    machine.fails_with(&[KEY[0], KEY[1], ("AWS_REGION", "")], "names no region");
    machine.fails_with(&[KEY[0], ("AWS_SECRET_ACCESS_KEY", "s3cret")], "refused the login");

    let key = "[work]\naws_access_key_id = AKIDMADEUP\naws_secret_access_key = s3cr@t/pass\n";
    machine.save(".aws/credentials", key);
    machine.save(".aws/config", "[profile work]\nregion = eu-west-1\n");
    machine.run(&[("AWS_PROFILE", "work"), ("AWS_REGION", "")]).unwrap();
}

#[test]
#[ignore = "make test-dynamodb"]
fn a_credential_process_is_run_and_its_output_is_never_shown() {
    let machine = Machine::new();
    let path = machine.home.path().join("key.json");
    machine.save(".aws/config", &format!("[default]\ncredential_process = cat {}", path.display()));
    machine.fails_with(&[], "the credential_process cat failed");
    machine.save("key.json", "\"s3cret\"");
    machine.fails_with(&[], "failed to parse");
    let key = json!({"Version": 1, "AccessKeyId": "AKIDMADEUP", "SecretAccessKey": "s3cr@t/pass"});
    machine.save("key.json", &key.to_string());
    machine.run(&[]).unwrap();
}

// Each key that the stand-in issues runs out after four requests.
#[test]
#[ignore = "make test-dynamodb"]
fn a_containers_or_a_pods_credentials_are_replaced_when_they_run_out() {
    let machine = Machine::new();
    let (url, token) =
        (format!("{}/container", machine.endpoint), machine.save("a", "container\n"));
    let container = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*url),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &token),
    ];
    machine.run(&container).unwrap();
    let issued = machine.issued();
    assert!(issued >= 2);

    let identity = machine.save("identity", "identity");
    let pod = [
        ("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/app"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", &identity),
    ];
    machine.run(&pod).unwrap();
    assert!(machine.issued() >= issued + 2);

    // The next source could be another account's, with a table of the same name.
    machine.save("identity", "stale");
    machine.fails_with(&[pod, container].concat(), "can't be logged in to");
}

#[test]
#[ignore = "make test-dynamodb"]
fn a_secret_in_a_file_is_read_again_when_it_is_refused() {
    let machine = Machine::new();
    let (url, file) =
        (machine.server.url.replace(":s3cr%40t%2Fpass", ""), machine.save("key", "old"));
    let client = connect(&format!("{url}&password_file={file}"));
    fails_with(&client, "refused the login");
    for secret in ["s3cret-1", "s3cret-2"] {
        state(&machine.server, json!({"keys": {"AKIDMADEUP": {"secret": secret}}}));
        machine.save("key", secret);
        locks(&client);
    }
}
