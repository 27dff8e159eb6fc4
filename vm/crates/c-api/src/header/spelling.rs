//! Spells Rust types in C.

const WIDTH: usize = 120;

pub fn identifiers(ty: &str) -> impl Iterator<Item = &str> {
    ty.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The declaration of `name` as a `ty`.
pub fn declarator(ty: &str, name: &str) -> String {
    let ty = ty.replace('\n', " ");
    let (ty, name) = (ty.trim(), name.trim_start_matches("r#").trim_start_matches('_'));
    if let Some((item, len)) = ty.strip_prefix('[').and_then(|array| array.strip_suffix(']')?.split_once(';')) {
        return declarator(item, &format!("{name}[{}]", len.trim()));
    }
    let (spelled, owner) =
        (spell(ty), if ty.contains("Own") || ty.contains("Box") || ty.contains("Status") { "/* own */ " } else { "" });
    format!("{owner}{spelled}{}{name}", if spelled.ends_with('*') { "" } else { " " })
}

pub fn prototype(start: &str, name: &str, params: &[(&str, &str)], result: &str) -> String {
    let head = format!("{start}{}(", declarator(result, name));
    let params: Vec<_> = params.iter().map(|(name, ty)| declarator(ty, name)).collect();
    let list = if params.is_empty() { "void".into() } else { params.join(", ") };
    if head.len() + list.len() + 2 <= WIDTH {
        return format!("{head}{list})");
    }
    format!("{head}\n    {})", params.join(",\n    "))
}

fn spell(ty: &str) -> String {
    let ty = ty.trim();
    if let Some(target) = ty.strip_prefix(['&', '*']) {
        let target = target.trim_start();
        let target = if target.starts_with('\'') { target.split_once(' ').unwrap().1.trim_start() } else { target };
        return match target.strip_prefix("mut ") {
            Some(target) => pointer(&spell(target)),
            None => match spell(target.trim_start_matches("const ")) {
                target if target.ends_with('*') => format!("{target}const *"),
                target => format!("const {target} *"),
            },
        };
    }
    let (path, argument) = ty.split_once('<').map_or((ty, ""), |(path, rest)| (path, rest.strip_suffix('>').unwrap()));
    match path.rsplit("::").next().unwrap().trim() {
        "Option" | "MaybeUninit" => return spell(argument),
        "Own" | "Box" | "Out" => return pointer(&spell(argument)),
        "" | "c_void" => "void",
        "Context" => "wasmtime_context_t *",
        "ConstContext" => "const wasmtime_context_t *",
        "Status" => "wasmtime_error_t *",
        "TrapOut" => "wasm_trap_t **",
        "c_char" => "char",
        "c_uchar" => "unsigned char",
        "c_int" => "int",
        "usize" => "size_t",
        "isize" => "ptrdiff_t",
        "f32" => "float32_t",
        "f64" => "float64_t",
        "i8" | "i16" | "i32" | "i64" => return format!("int{}_t", &ty[1..]),
        "u8" | "u16" | "u32" | "u64" => return format!("uint{}_t", &ty[1..]),
        name => name,
    }
    .into()
}

fn pointer(target: &str) -> String {
    if target.ends_with('*') { format!("{target}*") } else { format!("{target} *") }
}
