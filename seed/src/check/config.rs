//! Reads the origin from a configuration file as git itself writes one. Anything else is left to git.

/// The values of `remote.origin.url`, or `None` unless every line is plain.
pub(super) fn plain_origins(config: &[u8]) -> Option<Vec<String>> {
    let is_odd = |c: char| c == '\\' || (c.is_control() && c != '\n' && c != '\t');
    let text = str::from_utf8(config).ok().filter(|text| !text.contains(is_odd))?;
    let mut origins = Vec::new();
    let mut in_origin = None;
    for line in text.lines().map(str::trim_ascii) {
        if let Some(header) = line.strip_prefix('[') {
            in_origin = Some(is_origin(header.strip_suffix(']')?)?);
        } else if !line.is_empty() && !line.starts_with(['#', ';']) {
            let (key, value) = line.split_once('=')?;
            let (key, value) = (key.trim_ascii(), value.trim_ascii());
            if !is_name(key) || value.contains(['"', '#', ';', '\t']) {
                return None;
            }
            if in_origin? && key.eq_ignore_ascii_case("url") {
                origins.push(value.to_owned());
            }
        }
    }
    Some(origins)
}

/// Reads `section` or `section "subsection"`.
fn is_origin(header: &str) -> Option<bool> {
    let (section, subsection) = match header.split_once(" \"") {
        Some((section, rest)) => (section, rest.strip_suffix('"')?),
        None => (header, ""),
    };
    (is_name(section) && !subsection.contains('"'))
        .then(|| section.eq_ignore_ascii_case("remote") && subsection == "origin")
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_origin_section_counts() {
        let text = "[remote \"Origin\"]\nurl = a\n# url = b\n[Remote \"origin\"]\n\tURL = c\n\tpushurl = d\n";
        assert_eq!(plain_origins(text.as_bytes()).unwrap(), ["c"]);
    }

    #[test]
    fn whatever_git_might_read_otherwise_is_left_to_git() {
        for text in [
            "[remote.origin]\nurl = a",
            "[remote \"origin\"] url = a",
            "[remote \"origin\"]\nx = \\\nurl = a",
            "[remote \"origin\"]\nurl = \"a\"",
            "[remote \"origin\"]\nurl = a # b",
            "[remote \"origin\"]\nurl",
            "[remote  \"origin\"]\nurl = a",
            "[remote \"origin\"][x \"y\"]\nurl = a",
            "url = a",
        ] {
            assert_eq!(plain_origins(text.as_bytes()), None, "{text}");
        }
    }
}
