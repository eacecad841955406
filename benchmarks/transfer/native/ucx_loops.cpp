#include "ucx_loops.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

namespace baton::perf {

Result<> Side::send(std::string_view bytes) {
    if (::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) return peer_is_silent();
    return {};
}

Result<std::string> Side::receive() {
    std::string bytes(64 << 10, '\0');
    while (true) {
        const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
        if (size > 0) return bytes.substr(0, size);
        if (size == 0 || errno != EAGAIN) return peer_is_silent();
        for (int i = 0; i < 256; ++i) progress_();
    }
}

void require(ucs_status_t status, std::source_location where) {
    check(status == UCS_OK, ucs_status_string(status), where);
}

namespace {

Result<> run_both_sides(const Job& job, const Reporter& report) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0) return fail_errno("cannot make a socket pair");
    const pid_t child = fork();
    if (child < 0) return fail_errno("cannot fork");
    const bool drives = child > 0;
    close(ends.at(drives ? 1 : 0));
    Side side(Fd(ends.at(drives ? 0 : 1)), drives);
    BATON_TRY(job.method == "uct" ? run_uct(side, job, report) : run_ucp(side, job, report));
    if (drives) waitpid(child, nullptr, 0);
    return {};
}

}  // namespace
}  // namespace baton::perf

int main(int argc, char** argv) { return baton::perf::run_job(argc, argv, baton::perf::run_both_sides); }
