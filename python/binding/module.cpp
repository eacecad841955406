#include "binding/module.hpp"

NB_MODULE(_core, module) {
    // Objects that a daemon thread still holds at exit are not leaks.
    nanobind::set_leak_warnings(false);
    baton::python::bind_spans(module);
    baton::python::bind_addresses(module);
    baton::python::bind_engine(module);
}
