//! What a plan says that its card will write.

use prd_backlog::{Footprint, Lines};
use prd_git::Repo;

use crate::plan;

/// The files that a plan names, with the lines where it gives them, as `path:10-20` or `path::function`.
pub fn planned_footprint(repo: &Repo, text: &str, tracked: &[String]) -> Footprint {
    let planned = plan::parse(text, tracked, &repo.checkout).files;
    let places: std::collections::BTreeSet<_> =
        text.split(['`', ' ', '\n']).filter_map(|word| word.split_once(':')).collect();
    let mut planned_lines = Lines::new();
    for (path, place) in
        places.into_iter().filter(|(path, _)| planned.binary_search_by(|file| file.as_str().cmp(path)).is_ok())
    {
        let range = |range: &str| {
            let (start, end) = range.split_once('-').unwrap_or((range, range));
            Some((start.parse().ok()?, end.parse().ok()?))
        };
        let lines = match place.rsplit_once(':') {
            Some((_, name)) => prd_symbols::lines_of(
                path,
                &repo.head().and_then(|head| repo.text_at(&head, path).ok()).unwrap_or_default(),
                name,
            ),
            None => place.split(',').filter_map(range).collect(),
        };
        if !lines.is_empty() {
            planned_lines.entry(path.to_owned()).or_default().extend(lines);
        }
    }
    Footprint { planned, planned_lines, ..Footprint::default() }
}
