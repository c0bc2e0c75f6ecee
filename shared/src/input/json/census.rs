//! Counts a document's members without building its tree, which takes many times the text's memory.

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

/// The parser gives up by itself before it is this deep.
const BEYOND_THE_PARSER: usize = 1000;

/// Where the first member past `most` starts: of the top-level `key`'s list or object, or with no key
/// of all that there are. A fault of syntax ends the count, and is left to the parser.
pub(super) fn first_past(text: &str, key: Option<&str>, most: usize) -> Option<usize> {
    // Each member takes two characters at least.
    if text.len() / 2 < most {
        return None;
    }
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let (mut depth, mut count) = (0_usize, 0);
    let (mut starts_member, mut in_key) = (false, false);
    while let Some(token) = scanner.scan().ok()?.filter(|_| depth < BEYOND_THE_PARSER) {
        match &token {
            Token::CommentLine(_) | Token::CommentBlock(_) => continue,
            Token::CloseBrace | Token::CloseBracket => depth = depth.checked_sub(1)?,
            _ if !starts_member => {}
            Token::String(name) if depth == 1 && key.is_some() => in_key = key == Some(name),
            _ => count += usize::from(key.is_none() || (in_key && depth == 2)),
        }
        if count > most {
            return Some(scanner.token_start());
        }
        let opens = matches!(token, Token::OpenBrace | Token::OpenBracket);
        depth += usize::from(opens);
        starts_member = opens || token == Token::Comma;
    }
    None
}
