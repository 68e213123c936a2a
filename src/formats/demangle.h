#pragma once

/* The readable form of a symbol, which the caller frees; NULL if that is the symbol itself.
 * It leaves out parameter lists, Rust's hashes and the compiler's clone suffixes (".cold",
 * ".isra.0"), so that the parts of one function add up. A suffix such as "@plt" stays. */
char *demangle_symbol(const char *symbol);

/* The same with nothing left out, as binutils shows it. */
char *demangle_signature(const char *symbol);
