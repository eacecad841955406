#pragma once

#include <nanobind/nanobind.h>

/// The parts of baton._core. It is a thin layer: the package's Python classes own its objects and do all waiting.
namespace baton::python {

void bind_spans(nanobind::module_& module);
void bind_addresses(nanobind::module_& module);
void bind_engine(nanobind::module_& module);

}  // namespace baton::python
