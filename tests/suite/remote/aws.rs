//! AWS's shared files and variables. Every endpoint in them is a server of the test's own.

use super::machine;
use super::mock::{Answer, Mock};
use crate::harness::{World, assert_holds};

/// `@` in the files becomes the server's address. The proxy keeps a request for any other host on this machine.
fn with_files(server: &Mock, config: &str, credentials: &str) -> World {
    let world = machine("s3://team").with_env("all_proxy", &server.url);
    for (name, text) in [("config", config), ("credentials", credentials)] {
        (world.top()).write(format!("home/.aws/{name}"), text.replace('@', &server.url));
    }
    world
}

#[track_caller]
fn assert_signed(server: &Mock, world: &World, id: &str, region: &str) {
    world.autocache("pull").succeeds();
    let request = server.state().requests.pop().unwrap();
    assert_holds(&request, "GET /team/");
    assert_holds(&request, &format!("X-Amz-Credential={id}%2F"));
    assert_holds(&request, &format!("%2F{region}%2Fs3"));
}

#[test]
fn the_shared_files_are_read_as_the_aws_tools_read_them() {
    let server = Mock::start();
    let keys = "aws_access_key_id = ID\naws_secret_access_key = secret\n";
    let process = r#"credential_process = echo '{"Version": 1, "AccessKeyId": "ID", "SecretAccessKey": "secret"}'"#;
    for (profile, config, credentials) in [
        ("", "[default] # work\nREGION=eu-west-1\nendpoint_url = @\n".into(), "[default] ; mine\r\nAWS_ACCESS_KEY_ID=ID\r\nAWS_SECRET_ACCESS_KEY=secret\r\n".into()),
        ("", format!("[profile default]\nregion = eu-west-1\nendpoint_url = @\n{keys}"), String::new()),
        (
            "work",
            "[default]\nregion = us-west-2\n[profile  work]\nregion = eu-west-1\nendpoint_url = @/wrong\nservices = own\n\
             s3 =\n  region = wrong\n[services own]\ns3 =\n  endpoint_url = @\n".into(),
            format!("[work]\n{keys}"),
        ),
        ("work", format!("[profile work]\nregion = eu-west-1\nendpoint_url = @\n{process}\n"), String::new()),
    ] {
        let world = with_files(&server, &config, &credentials).with_env("AWS_PROFILE", profile);
        assert_signed(&server, &world, "ID", "eu-west-1");
    }
}

#[test]
fn a_web_identity_token_is_exchanged_for_keys() {
    let (server, sts) = (Mock::start(), Mock::start());
    let answer = "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
        <AccessKeyId>LENT</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>token</SessionToken>\
        <Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>";
    sts.answer("POST", Answer::body(answer.as_bytes()));
    let world = with_files(&server, "[default]\nendpoint_url = @\n", "");
    world.top().write("token", "from the CI system");
    let token = world.path("token");
    let world = (world.with_env("AWS_WEB_IDENTITY_TOKEN_FILE", token))
        .with_env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/ci")
        .with_env("AWS_ENDPOINT_URL_STS", &sts.url);
    assert_signed(&server, &world, "LENT", "us-east-1");
    assert_eq!(sts.count("POST"), 1);
}

#[test]
fn settings_that_give_no_keys_are_errors_and_ask_no_other_host() {
    let server = Mock::start();
    for (config, cause) in [
        ("[profile other]\n", "`work` has no credentials"),
        (
            "[profile work]\ncredential_process = false\n",
            "external process",
        ),
        ("[profile work]\nsso_session = a\n", "export-credentials"),
        (
            "[profile work]\nrole_arn = arn:aws:iam::1:role/a\ncredential_source = Ec2InstanceMetadata\n",
            "metadata",
        ),
        ("[profile work\n", "line 1"),
    ] {
        let world = with_files(&server, config, "").with_env("AWS_PROFILE", "work");
        assert_holds(&world.autocache("pull").exits(1).err(), cause);
    }
    assert_eq!(server.count(""), 0);
}
