#pragma once

#include <fcntl.h>

#include <array>
#include <string>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace baton {

/// Carries one line from a child process.
class Pipe {
public:
    static Result<Pipe> open() {
        std::array<int, 2> ends{};
        if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
        return Pipe(Fd(ends[0]), Fd(ends[1]));
    }

    [[nodiscard]] int writer() const { return writer_.get(); }

    /// Call it once the child has started. It waits for the line's end, or the child's.
    std::string read_line() {
        writer_ = {};
        std::string line;
        for (char c = 0; TEMP_FAILURE_RETRY(read(reader_.get(), &c, 1)) == 1 && c != '\n';) line += c;
        return line;
    }

private:
    Pipe(Fd reader, Fd writer) : reader_(std::move(reader)), writer_(std::move(writer)) {}

    Fd reader_;
    Fd writer_;
};

}  // namespace baton
