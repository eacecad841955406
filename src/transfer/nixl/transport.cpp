#include "transfer/nixl/transport.hpp"

#include "transfer/nixl/api.hpp"
#include "transfer/nixl/endpoint.hpp"
#include "transfer/staged/library.hpp"

namespace baton::transfer::nixl {

const Transport& transport() {
    static const staged::LibraryTransport instance(
        {"nixl",
         load,
         "install NIXL 1.4 or later in Baton's environment with `pip install --no-deps nixl-cu12`, or set "
         "BATON_NIXL_LIBRARY to its libnixl_capi.so",
         open_endpoint,
         {.confidential = false, .guarded = false}});
    return instance;
}

}  // namespace baton::transfer::nixl
