//! Cuts a C++ type name, as GCC, Clang, nvcc or the demangler spell it, down to what a person would say.

/// A name up to this long, without a lambda, needs no cutting.
const SHORT: usize = 56;
/// Clang names a lambda by its file and line.
pub(super) const LAMBDA_AT: &str = "(lambda at ";
const LAMBDAS: [&str; 4] = ["<lambda(", "{lambda(", LAMBDA_AT, "$_"];
/// nvcc wraps a device lambda in a type that has this among its arguments.
const NVCC_LAMBDA: &str = "__nv_dl_tag<";
const ANONYMOUS: [&str; 3] = ["(anonymous namespace)", "{anonymous}", "<unnamed>"];

/// What Kokkos wraps a functor in, by the start of its name, with the functor's place among its arguments.
const WRAPPERS: [(&str, usize); 15] = [
    ("CombinedFunctorReducer", 0),
    ("CombinedReductionFunctorWrapperImpl", 1),
    ("CombinedReductionFunctorWrapper", 0),
    ("CudaFunctorAdapter", 0),
    ("FunctorAdapter", 0),
    ("FunctorWrapperRangePolicy", 0),
    ("GraphNodeKernelImpl", 2),
    ("HostIterateTile", 1),
    ("ParallelFor", 0),
    ("ParallelReduce", 0),
    ("ParallelScan", 0),
    ("SYCLFunctionWrapper", 0),
    ("ThenWrapper", 0),
    ("cuda_parallel_launch", 0),
    ("hip_parallel_launch", 0),
];
/// More than Kokkos ever nests.
const MOST_WRAPPERS: usize = 8;

/// The short form of a type or a `Functor/Tag`; none if `text` is short already, or is prose.
pub(super) fn shorten(text: &str) -> Option<String> {
    let is_cluttered =
        || text.len() > SHORT || has_lambda(text) || ANONYMOUS.iter().any(|it| text.contains(it));
    if !text.contains(['<', '(', '{']) && !text.contains("::") || !is_cluttered() {
        return None;
    }
    let parts: Option<Vec<String>> = split(text, "/")?
        .into_iter()
        .map(|part| of_type(unwrapped(part), true).or_else(|| of_type(part, true)))
        .collect();
    Some(parts?.join("/"))
}

fn has_lambda(text: &str) -> bool {
    text.contains(NVCC_LAMBDA) || LAMBDAS.iter().any(|lambda| text.contains(lambda))
}

/// The user's functor, if `text` is one of Kokkos's wrappers; else `text`.
fn unwrapped(text: &str) -> &str {
    let layers = std::iter::successors(Some(text), |outer| wrapped_in(outer));
    layers.take(MOST_WRAPPERS).last().unwrap_or(text)
}

fn wrapped_in(text: &str) -> Option<&str> {
    let scopes = split(text.trim(), "::")?;
    let (wrapper, outer) = scopes.split_last()?;
    let &(name, place) = WRAPPERS.iter().find(|it| wrapper.starts_with(it.0))?;
    // GCC leaves out the namespace in which Kokkos asks for the name. The other names could be a user's.
    let is_kokkos = match outer.first() {
        Some(&scope) => ["Kokkos", "Impl"].contains(&scope),
        None => name.starts_with("Combined") || name.ends_with("_parallel_launch"),
    };
    let functor = arguments(wrapper).filter(|_| is_kokkos)?.get(place)?.trim();
    Some(
        functor
            .trim_start_matches("const ")
            .trim_end_matches(" const"),
    )
}

fn of_type(text: &str, is_outermost: bool) -> Option<String> {
    if text.starts_with("__nv_") && text.contains(NVCC_LAMBDA) {
        return nvcc_lambda(text);
    }
    let scopes: Vec<&str> = split(text.trim(), "::")?
        .into_iter()
        .filter(|scope| !ANONYMOUS.contains(scope))
        .collect();
    let first_lambda = scopes
        .iter()
        .position(|scope| LAMBDAS.iter().any(|lambda| scope.starts_with(lambda)));
    let (outer, lambdas) = scopes.split_at(first_lambda.unwrap_or(scopes.len()));
    let outer: Vec<&str> = outer
        .iter()
        .map(|scope| identifier(scope))
        .collect::<Option<_>>()?;

    let Some(&lambda) = lambdas.last() else {
        // A generic functor says little without the function whose lambda it runs.
        let name = *outer.last()?;
        let arguments = scopes
            .last()
            .and_then(|scope| arguments(scope))
            .unwrap_or_default();
        let inner = arguments
            .into_iter()
            .find(|argument| is_outermost && has_lambda(argument));
        return Some(match inner.and_then(|inner| of_type(inner, false)) {
            Some(inner) => format!("{name}<{}>", inner.trim_end_matches("::lambda")),
            None => name.into(),
        });
    };
    let needs_class = is_outermost || outer.last() == Some(&"operator()");
    let mut parts: Vec<String> = outer[outer.len().saturating_sub(1 + usize::from(needs_class))..]
        .iter()
        .map(|&it| it.into())
        .collect();
    parts.push(of_lambda(lambda));
    Some(parts.join("::"))
}

/// A scope without its template arguments and parameters; none if it is not C++.
fn identifier(scope: &str) -> Option<&str> {
    if scope.starts_with("operator()") {
        return Some("operator()");
    }
    let (name, rest) = scope.split_at(scope.find(['<', '(', '[']).unwrap_or(scope.len()));
    let is_name = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '_' | '~' | '$'));
    let rest = rest.trim_end_matches([' ', '&']).trim_end_matches(" const");
    (is_name && (rest.is_empty() || rest.ends_with(['>', ')']) || rest.starts_with("[abi:")))
        .then_some(name)
}

fn of_lambda(scope: &str) -> String {
    if let Some(place) = scope.strip_prefix(LAMBDA_AT) {
        let file = place
            .trim_end_matches(')')
            .rsplit('/')
            .next()
            .unwrap_or(place);
        return format!(
            "lambda at {}",
            file.rsplit_once(':').map_or(file, |(line, _column)| line)
        );
    }
    match scope.trim_end_matches('}').rsplit_once(['#', '_']) {
        Some((_, number)) if number.parse::<u32>().is_ok() => format!("lambda#{number}"),
        _ => "lambda".into(),
    }
}

/// The tag's arguments are the type of the enclosing function, its address, and the lambda's number.
fn nvcc_lambda(text: &str) -> Option<String> {
    let tag = arguments(text)?
        .into_iter()
        .find(|argument| argument.trim_start().starts_with(NVCC_LAMBDA))?;
    let [_, address, number] = arguments(tag)?[..] else {
        return None;
    };
    let address = address.trim().trim_start_matches('&');
    let address = address
        .strip_prefix('(')
        .and_then(|it| it.strip_suffix(')'))
        .unwrap_or(address);
    let function = split(address, "::")?.pop()?;
    let function = function[..function.find(['<', '(']).unwrap_or(function.len())]
        .rsplit(' ')
        .next()?;
    let number = number
        .trim()
        .rsplit(')')
        .next()?
        .trim_end_matches(['u', 'U']);
    Some(format!("{function}::lambda#{number}"))
}

/// The template arguments that end `scope`.
fn arguments(scope: &str) -> Option<Vec<&str>> {
    split(scope.trim_end().strip_suffix('>')?.split_once('<')?.1, ",")
}

/// Splits at each `separator` outside brackets; none if the brackets do not match.
fn split<'a>(text: &'a str, separator: &str) -> Option<Vec<&'a str>> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'<' | b'(' | b'{' | b'[' => depth += 1,
            b'>' | b')' | b'}' | b']' => depth = depth.checked_sub(1)?,
            _ if depth == 0
                && at >= start
                && text.as_bytes()[at..].starts_with(separator.as_bytes()) =>
            {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    (depth == 0).then_some(parts)
}
