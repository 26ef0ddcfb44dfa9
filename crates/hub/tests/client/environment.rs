use sfmvit_hub::Token;

use super::*;

/// The expected paths are `huggingface_hub.constants.HF_HUB_CACHE` under the same variables.
#[test]
fn from_environment_expands_cache_paths() {
    let home = tempfile::tempdir().unwrap();
    let join_home = |path| home.path().join(path);
    for (name, value, expected) in [
        ("HF_HOME", "~", join_home("hub")),
        ("HF_HOME", "~/hf", join_home("hf/hub")),
        ("HF_HOME", "$HOME/hf", join_home("hf/hub")),
        ("HF_HUB_CACHE", "~/${DISK}_é/$DISK.x", join_home("ssd_é/ssd.x")),
        ("XDG_CACHE_HOME", "~/$DISK", join_home("ssd/huggingface/hub")),
        ("HF_HUB_CACHE", "/a$EMPTY/$UNSET/${UNSET}/${DISK/$", "/a/$UNSET/${UNSET}/${DISK/$".into()),
        ("HF_HUB_CACHE", "a/~/b", "a/~/b".into()),
        ("HF_HUB_CACHE", "~no-such-user/b", "~no-such-user/b".into()),
    ] {
        let variables = [(name, value), ("DISK", "ssd"), ("EMPTY", "")];
        let environment = create_environment(home.path(), &variables);
        assert_eq!(Client::from_environment(&environment).cache, expected, "{name}={value}");
    }
}

#[test]
fn get_path_expands_current_user_to_home_directory() {
    let variables = [("USER", "alice"), ("USERNAME", "alice"), ("HF_HUB_CACHE", "~alice/hub")];
    let environment = create_environment(Path::new("/home/alice"), &variables);
    assert_eq!(environment.get_path("HF_HUB_CACHE").unwrap(), Path::new("/home/alice/hub"));
}

#[test]
fn from_environment_orders_token_sources_like_huggingface_hub() {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir_all(home.path().join(".cache/huggingface")).unwrap();
    fs::write(home.path().join(".cache/huggingface/token"), "default\n").unwrap();
    fs::write(home.path().join("token"), "\u{feff} custom\r\n").unwrap();
    for (variables, expected) in [
        (&[][..], "default"),
        (&[("HF_TOKEN", "")], "default"),
        (&[("HF_HOME", "~")], "custom"),
        (&[("HF_TOKEN_PATH", "~/token")], "custom"),
        (&[("HF_TOKEN_PATH", "~/missing")], ""),
        (&[("HUGGING_FACE_HUB_TOKEN", "old")], "old"),
        (&[("HUGGING_FACE_HUB_TOKEN", "old"), ("HF_TOKEN", "new\n")], "new"),
        (&[("HF_TOKEN", "new"), ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")], ""),
    ] {
        let client = Client::from_environment(&create_environment(home.path(), variables));
        assert_eq!(client.token, Token::new(expected), "{variables:?}");
    }
}
