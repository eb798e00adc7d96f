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
    assert_signed(&server, &world, "LENT", "us-east-1");
    assert_eq!(sts.count("POST"), 1);
}

const ROLE: &[u8] = br#"{"Code": "Success", "AccessKeyId": "ROLE", "SecretAccessKey": "role secret", "Token": "t", "Expiration": "2099-01-01T00:00:00Z"}"#;

#[test]
fn a_containers_role_is_fetched_once_and_stays_out_of_the_cache() {
    let (server, service) = (Mock::start(), Mock::start());
    service.answer("GET /role", Answer::body(ROLE));
    let world = with_files(&server, "[default]\nendpoint_url = @\n", "").with_env(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        format!("{}/role", service.url),
    );
    for _ in 0..3 {
        assert_signed(&server, &world, "ROLE", "us-east-1");
    }
    assert_eq!(service.count(""), 1);
    world.top().shell("grep -r 'role secret' .").exits(1);
}

#[test]
fn an_instances_role_is_fetched_once_and_so_is_the_lack_of_one() {
    let (server, service) = (Mock::start(), Mock::start());
    let instance = || {
        with_files(&server, "[default]\nendpoint_url = @\n", "")
            .with_env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &service.url)
            .with_env("AWS_EC2_METADATA_DISABLED", "false")
    };
    let token = "HTTP/1.1 200 OK\r\nx-aws-ec2-metadata-token-ttl-seconds: 21600\r\nConnection: close\r\nContent-Length: 1\r\n\r\nt";
    service.answer("PUT /latest/api/token", Answer::Raw(token.into()));
    let without_role = instance();
    for _ in 0..2 {
        without_role.autocache("pull").succeeds();
        assert_eq!(service.count("PUT"), 1);
    }
    assert!(!server.state().requests[0].contains("X-Amz-Credential"));

    let roles = "GET /latest/meta-data/iam/security-credentials/";
    service.also_answer(&format!("{roles}builder"), Answer::body(ROLE));
    service.also_answer(roles, Answer::body(b"builder"));
    let with_role = instance();
    for _ in 0..2 {
        assert_signed(&server, &with_role, "ROLE", "us-east-1");
        assert_eq!(service.count("PUT"), 2);
    }
}

#[test]
fn single_sign_on_uses_the_token_that_the_aws_tools_saved() {
    let (server, portal) = (Mock::start(), Mock::start());
    let keys = br#"{"roleCredentials": {"accessKeyId": "SSO", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4102444800000}}"#;
    portal.answer("GET /federation/credentials", Answer::body(keys));
    let config = "[default]\nendpoint_url = @\nsso_session = work\nsso_account_id = 1\nsso_role_name = builder\n\
        [sso-session work]\nsso_region = eu-west-1\nsso_start_url = @/start\n";
    let world = with_files(&server, config, "").with_env("AWS_ENDPOINT_URL_SSO", &portal.url);
    assert_holds(&world.autocache("pull").exits(1).err(), "aws sso login");
    world.top().sh(
        r#"mkdir -p home/.aws/sso/cache; cd home/.aws/sso/cache
        echo '{"accessToken": "t", "expiresAt": "2099-01-01T00:00:00Z"}' >$(printf work | sha1sum | cut -c-40).json"#,
    );
    for _ in 0..2 {
        assert_signed(&server, &world, "SSO", "us-east-1");
    }
    assert_eq!(portal.count(""), 1);
}

#[test]
fn settings_that_give_no_keys_are_errors_and_ask_no_other_host() {
    let server = Mock::start();
    for (config, cause) in [
        ("[profile other]\n", "no AWS profile `work`"),
        ("[profile work]\n", "`work` has no credentials"),
        (
            "[profile work]\ncredential_process = false\n",
            "external process",
        ),
        ("[profile work]\nsso_session = a\n", "sso"),
        (
            "[profile work]\nrole_arn = arn:aws:iam::1:role/a\ncredential_source = Ec2InstanceMetadata\n",
            "disabled",
        ),
        ("[profile work\n", "line 1"),
    ] {
        let world = with_files(&server, config, "").with_env("AWS_PROFILE", "work");
        assert_holds(&world.autocache("pull").exits(1).err(), cause);
    }
    assert_eq!(server.count(""), 0);
}
