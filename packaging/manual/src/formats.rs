//! Section 5: a page for each document, from its schema and its sample.

use sb_shared::Result;
use serde_json::Value;

use crate::page::{Page, Text};
use crate::schemas::Schemas;
use crate::{in_checkout, markdown, read};

pub(crate) fn reference(name: &str) -> Text {
    Text::reference(&format!("sb-{name}"), 5)
}

pub(crate) fn pages(schemas: &Schemas) -> Result<Vec<Page>> {
    schemas.iter().map(|(name, schema)| page(name, schema)).collect()
}

fn page(name: &str, schema: &Value) -> Result<Page> {
    let fallback = format!("The {} document", name.replace('-', " "));
    let description = schema["description"].as_str().unwrap_or(&fallback);
    let summary = description.replace('\n', " ").replace('`', "");
    let summary = summary.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let mut page = Page::new(&format!("sb-{name}"), 5, summary);
    page.section("Description");
    write_prose(&mut page, description);
    let file = Text::plain(&format!("share/sb/schemas/{name}.json")).italic();
    page.paragraph(Text::plain("A JSON document. Its schema is installed as ").then(file).and("."));

    let types = Types(&schema["$defs"]);
    page.section("Keys");
    types.write_members(&mut page, schema);
    let mut named = entries(types.0).filter(|(_, named)| has_members(named)).peekable();
    if named.peek().is_some() {
        page.section("Types");
    }
    for (name, named) in named {
        page.subsection(name);
        write_prose(&mut page, named["description"].as_str().unwrap_or_default());
        types.write_members(&mut page, named);
    }

    let sample = format!("packaging/manual/samples/{name}.json");
    if in_checkout(&sample).exists() {
        page.section("Examples");
        page.example(&read(sample)?);
    }
    page.see_also([Text::reference("sb", 7)]);
    Ok(page)
}

/// A schema's definitions. Those with members get a subsection; the others are told in place.
#[derive(Clone, Copy)]
struct Types<'a>(&'a Value);

impl<'a> Types<'a> {
    /// Writes an object's keys, and the alternatives of a choice.
    fn write_members(self, page: &mut Page, schema: &Value) {
        for (key, value) in entries(&schema["properties"]).filter(|(key, _)| *key != "$schema") {
            let is_required = items(&schema["required"]).any(|required| required == key.as_str());
            let presence = match &value["default"] {
                _ if is_required => String::new(),
                default @ (Value::Bool(_) | Value::Number(_) | Value::String(_)) => {
                    format!(", default {default}")
                }
                _ => ", optional".to_owned(),
            };
            let tag = Text::code(key).and(" (").then(self.kind(value)).and(&presence).and(")");
            self.write_member(page, &tag, value);
        }
        for (alternative, position) in alternatives(schema).zip(0..) {
            let lead = if position == 0 { "either " } else { "or " };
            self.write_member(page, &Text::plain(lead).then(self.kind(alternative)), alternative);
        }
        for value in items(&schema["enum"]) {
            page.item(&Text::code(&value.to_string()), |_| {});
        }
    }

    fn write_member(self, page: &mut Page, tag: &Text, member: &Value) {
        page.item(tag, |page| {
            let simple = self.target(member).filter(|(_, target)| !has_members(target));
            let inherited = simple.and_then(|(_, target)| target["description"].as_str());
            write_prose(page, member["description"].as_str().or(inherited).unwrap_or_default());
            if member["properties"].is_object() {
                self.write_members(page, member);
            }
        });
    }

    fn target(self, schema: &'a Value) -> Option<(&'a str, &'a Value)> {
        let name = schema["$ref"].as_str()?.strip_prefix("#/$defs/")?;
        Some((name, &self.0[name]))
    }

    /// A type in a few words, such as "array of Mount".
    fn kind(self, schema: &Value) -> Text {
        match self.target(schema) {
            Some((name, target)) if has_members(target) => return Text::plain(name).italic(),
            Some((_, target)) => return self.kind(target),
            None => {}
        }
        let values = schema.get("const").into_iter().chain(items(&schema["enum"]));
        let mut kinds: Vec<Text> = values.map(|value| Text::code(&value.to_string())).collect();
        kinds.extend(alternatives(schema).map(|alternative| self.kind(alternative)));
        if kinds.is_empty() {
            let names = items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
            kinds.extend(names.map(|name| self.container(name, schema)));
        }
        let has_content = schema["items"].is_object() || schema["additionalProperties"].is_object();
        let or = if has_content { ", or " } else { " or " };
        if kinds.is_empty() { Text::plain("any value") } else { Text::join(kinds, or) }
    }

    fn container(self, name: &str, schema: &Value) -> Text {
        let content = match name {
            "array" => &schema["items"],
            "object" => &schema["additionalProperties"],
            _ => &Value::Null,
        };
        let name = Text::plain(name);
        if content.is_object() { name.and(" of ").then(self.kind(content)) } else { name }
    }
}

fn has_members(schema: &Value) -> bool {
    schema["properties"].is_object() || alternatives(schema).next().is_some()
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["oneOf"]).chain(items(&schema["anyOf"]))
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn write_prose(page: &mut Page, prose: &str) {
    markdown::write_inside(page, &markdown::parse(prose));
}
