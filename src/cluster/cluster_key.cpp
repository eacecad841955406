#include "cluster/cluster_key.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <fstream>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/psk_tls.hpp"
#include "base/random.hpp"

namespace baton::cluster {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t least_key_length = 32;

Result<> make_key(const fs::path& file) {
    std::error_code ignored;
    fs::create_directories(file.parent_path(), ignored);
    const std::string draft = file.string() + "." + random_id();
    const Fd out(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    const std::string key = to_hex(random_bytes(32)) + "\n";
    // Linking publishes the whole file or nothing, and never replaces another process's key.
    const bool made = out && write(out.get(), key.data(), key.size()) == std::ssize(key) && fsync(out.get()) == 0 &&
                      (link(draft.c_str(), file.c_str()) == 0 || errno == EEXIST);
    Result<> result = made ? Result<>() : fail_errno("cannot make the cluster key " + file.string());
    unlink(draft.c_str());
    return result;
}

}  // namespace

Result<ClusterKey> load_cluster_key(const fs::path& file) {
    std::error_code ignored;
    if (!fs::exists(file, ignored)) BATON_TRY(make_key(file));
    std::ifstream in(file);
    if (!in) return fail_errno("cannot read the cluster key " + file.string());

    // Only visible ASCII counts, so a copy that an editor gave a byte-order mark or other line ends is the same key.
    std::string text(4096, '\0');
    text.resize(in.read(text.data(), std::ssize(text)).gcount());
    std::erase_if(text, [](char c) { return c <= ' ' || c > '~'; });
    if (text.size() < least_key_length) {
        return fail(
            Errc::invalid_argument,
            "the cluster key {} has fewer than {} characters. Copy it again, or delete it to have a new one made",
            file.string(), least_key_length);
    }
    if ((fs::status(file, ignored).permissions() & fs::perms::others_read) != fs::perms::none) {
        spdlog::warn("every user of this machine can read the cluster key; run: chmod 600 {}", file.string());
    }
    return ClusterKey{psk_tls::derive_key(text, "baton cluster link"), file};
}

}  // namespace baton::cluster
