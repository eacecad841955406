#include "transfer/ucx/transport.hpp"

#include "base/error.hpp"
#include "transfer/staged/library.hpp"

#if __has_include(<ucp/api/ucp.h>)
#include "transfer/ucx/api.hpp"
#include "transfer/ucx/endpoint.hpp"
#else
namespace baton::transfer::ucx {
static Result<std::string> load() { return fail(Errc::unavailable, "Baton was built without its headers"); }
constexpr staged::Opener open_endpoint = nullptr;
}  // namespace baton::transfer::ucx
#endif

namespace baton::transfer::ucx {

const Transport& transport() {
    static const staged::LibraryTransport instance(
        {"ucx",
         load,
         "install UCX 1.19 or later, as with `conda install -c conda-forge ucx`, or set BATON_UCX_LIBRARY to its "
         "libucp.so.0",
         open_endpoint,
         {.confidential = false, .guarded = false, .fences_puts = false}});
    return instance;
}

}  // namespace baton::transfer::ucx
