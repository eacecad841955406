#pragma once

// Names from Asio, for headers that only pass them on. Its own headers take seconds to compile.
// NOLINTBEGIN(readability-identifier-naming)
namespace boost::asio {
class any_io_executor;
class io_context;
template <class Protocol, class Executor>
class basic_stream_socket;
namespace ip {
class tcp;
}
}  // namespace boost::asio
// NOLINTEND(readability-identifier-naming)

namespace baton::http {

/// boost::asio::ip::tcp::socket.
using Socket = boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::any_io_executor>;

}  // namespace baton::http
