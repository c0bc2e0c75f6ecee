use super::*;
use serde::Deserialize;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct List {
    items: Vec<Item>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Item {
    branch: String,
    depth: Option<u32>,
}

fn document(text: &str) -> Document {
    Document::from_bytes("f", text.into()).unwrap()
}

fn refusal(text: &str) -> Error {
    document(text).parse::<List>().unwrap_err()
}

#[test]
fn comments_trailing_commas_and_a_schema_link_are_accepted() {
    let text = "// mine\r\n{\"$schema\": \"x\", \"items\": [{\"branch\": \"a\", /* */ \"depth\": 5.0,},],}";
    let item = Item { branch: "a".into(), depth: Some(5) };
    assert_eq!(document(text).parse::<List>().unwrap().items, [item]);
}

#[test]
fn an_unknown_key_gets_its_place_and_the_nearest_known_key() {
    let error = refusal("{\"items\": [{\"branch\": \"a\"},\n  {\"brnach\": \"b\"}]}");
    assert_eq!(error.to_string(), "f: items[1].brnach: unknown key (line 2, column 4)");
    assert!(error.hint().unwrap().starts_with("did you mean \"branch\"?"));
}

#[test]
fn each_kind_of_fault_is_placed_and_no_string_is_echoed() {
    for (text, message) in [
        (r#"{"items": [], "items": []}"#, "items: repeated key (line 1, column 15)"),
        (r#"{"items": "secret"}"#, "items: expected a list, found a string (line 1, column 11)"),
        (
            r#"{"items": [["a", 1]]}"#,
            "items[0]: expected an object, found a list (line 1, column 12)",
        ),
        (r#"{"items": [{}]}"#, "items[0]: the key \"branch\" is missing (line 1, column 12)"),
    ] {
        assert_eq!(refusal(text).to_string(), format!("f: {message}"));
    }
}

#[test]
fn depth_64_is_the_limit() {
    let nested =
        |depth| document(&("[".repeat(depth) + &"]".repeat(depth))).parse::<serde_json::Value>();
    assert!(nested(64).is_ok());
    for depth in [65, 100_000] {
        assert!(nested(depth).unwrap_err().to_string().contains("limit of 64"));
    }
}

#[test]
fn only_the_members_of_the_named_key_count_towards_its_limit() {
    let text =
        r#"{"a": ["items", 2, 3, 4], "items": [{"items": [1, 2, 3]}, /* , */ "a",], "b": [5]}"#;
    assert!(document(text).limit("items", 2).is_ok());
    let error = document(text).limit("items", 1).unwrap_err();
    assert_eq!(error.to_string(), "f: items: more than the limit of 1 (line 1, column 67)");
    assert!(document(r#"{"items": {"a": 1, "b": 2}}"#).limit("items", 2).is_ok());
    assert!(document(r#"{"items": {"a": 1, "b": 2}}"#).limit("items", 1).is_err());
}

#[test]
fn an_error_document_fails_with_its_cause() {
    let earlier = Error::invalid("no such component").with_hint("try b");
    let error = refusal(&serde_json::to_string(&earlier.document()).unwrap());
    assert!(error.to_string().ends_with("no such component"));
    assert_eq!(error.hint(), Some("try b"));
}

#[test]
fn a_foreign_manifest_may_repeat_a_key() {
    let item: Item = document(r#"{"branch": "a", "branch": "b"}"#).parse_foreign().unwrap();
    assert_eq!(item.branch, "b");
}

#[test]
fn a_later_fault_is_placed_too() {
    let error =
        document("{\"items\": [\n{\"branch\": \"-\"}]}").invalid_at("items[0].branch", "bad");
    assert_eq!(error.to_string(), "f: items[0].branch: bad (line 2, column 12)");
}
