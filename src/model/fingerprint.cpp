#include "model/fingerprint.hpp"

#include <ggml-cpp.h>
#include <llama.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <array>
#include <climits>
#include <fstream>
#include <map>

#include "model/backend.hpp"

namespace baton::model {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_length = 16;

class Hash {
public:
    Hash() { XXH3_64bits_reset(state_.get()); }
    void add(std::string_view bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }
    void add_field(std::string_view text) { add(std::format("{}:{}", text.size(), text)); }
    [[nodiscard]] std::string digest() const { return std::format("{:016x}", XXH3_64bits_digest(state_.get())); }

private:
    std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state_{XXH3_createState(), XXH3_freeState};
};

Result<gguf_context_ptr> open_gguf(const fs::path& path) {
    gguf_context_ptr file(gguf_init_from_file(path.c_str(), {.no_alloc = true}));
    if (!file) return fail(Errc::invalid_argument, "cannot read {}: {}", path.string(), take_backend_errors());
    return file;
}

/// A hash of the metadata whose keys `wanted` picks, whatever their order in the file.
std::string hash_metadata(const gguf_context& file, bool (*wanted)(std::string_view key)) {
    std::map<std::string_view, std::int64_t> keys;
    for (std::int64_t id = 0; id < gguf_get_n_kv(&file); ++id) {
        if (wanted(gguf_get_key(&file, id))) keys[gguf_get_key(&file, id)] = id;
    }
    Hash hash;
    for (const auto& [key, id] : keys) {
        // In the order of gguf_type.
        static constexpr std::array<std::size_t, GGUF_TYPE_COUNT> sizes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
        const bool is_array = gguf_get_kv_type(&file, id) == GGUF_TYPE_ARRAY;
        const gguf_type type = is_array ? gguf_get_arr_type(&file, id) : gguf_get_kv_type(&file, id);
        const std::size_t count = is_array ? gguf_get_arr_n(&file, id) : 1;
        hash.add_field(key);
        if (type != GGUF_TYPE_STRING) {
            const void* data = is_array ? gguf_get_arr_data(&file, id) : gguf_get_val_data(&file, id);
            hash.add_field({static_cast<const char*>(data), count * sizes.at(type)});
        } else if (!is_array) {
            hash.add_field(gguf_get_val_str(&file, id));
        } else {
            for (std::size_t i = 0; i < count; ++i) hash.add_field(gguf_get_arr_str(&file, id, i));
        }
    }
    return hash.digest();
}

/// The hash of one file's tensors, from the memo if it has one for the file as it is now.
Result<std::string> hash_tensors(const fs::path& path, const fs::path& memo_folder) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return fail_errno("cannot read " + path.string());
    const fs::path memo = memo_folder / std::format("{}-{}-{}-{}.{}", status.st_dev, status.st_ino, status.st_size,
                                                    status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    std::string digest;
    if (std::ifstream(memo) >> digest && digest.size() == digest_length) return digest;

    BATON_LET(gguf, open_gguf(path));
    std::ifstream file(path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(gguf_get_data_offset(gguf.get())));
    Hash hash;
    std::string block(1 << 20, '\0');
    while (file.read(block.data(), std::ssize(block)).gcount() > 0)
        hash.add(std::string_view(block).substr(0, file.gcount()));
    if (file.bad()) return fail_errno("cannot read " + path.string());

    // Without the memo the next start is only slower.
    std::error_code ignored;
    fs::create_directories(memo_folder, ignored);
    std::ofstream(memo) << hash.digest();
    return hash.digest();
}

std::vector<fs::path> parts_of(const fs::path& path, const gguf_context& file) {
    const std::int64_t key = gguf_find_key(&file, "split.count");
    const int count = key >= 0 && gguf_get_kv_type(&file, key) == GGUF_TYPE_UINT16 ? gguf_get_val_u16(&file, key) : 1;
    std::array<char, PATH_MAX> prefix{};
    if (count <= 1 || llama_split_prefix(prefix.data(), prefix.size(), path.c_str(), 0, count) == 0) return {path};
    std::vector<fs::path> parts;
    for (int i = 0; i < count; ++i) {
        std::array<char, PATH_MAX> part{};
        llama_split_path(part.data(), part.size(), prefix.data(), i, count);
        parts.emplace_back(part.data());
    }
    return parts;
}

bool is_tokenizer(std::string_view key) { return key.starts_with("tokenizer.ggml."); }
bool is_rope(std::string_view key) { return key.contains(".rope."); }
bool is_architecture(std::string_view key) {
    const bool describes_file =
        key.starts_with("general.") || key.starts_with("split.") || key.starts_with("quantize.");
    return key == "general.architecture" || (!describes_file && !key.starts_with("tokenizer.") && !is_rope(key));
}

}  // namespace

Result<generation::Fingerprint> fingerprint(const fs::path& path, const RunnerOptions& options,
                                            const generation::CacheShape& shape, const fs::path& memo_folder) {
    BATON_LET(file, open_gguf(path));
    Hash weights;
    for (const fs::path& part : parts_of(path, *file)) {
        BATON_LET(digest, hash_tensors(part, memo_folder));
        weights.add(digest);
    }
    const std::string same_model = "the same model file";
    return generation::Fingerprint{
        {"weights", weights.digest(), same_model},
        {"tokenizer", hash_metadata(*file, is_tokenizer), same_model},
        {"RoPE settings", hash_metadata(*file, is_rope), same_model},
        {"architecture settings", hash_metadata(*file, is_architecture), same_model},
        {"KV cache type", options.kv_type, "the same --kv-type"},
        {"flash attention", options.flash_attention ? "on" : "off", "the same --flash-attn"},
        {"state layout", std::format("{}+{}n bytes", shape.fixed_bytes, shape.token_bytes),
         "llama.cpp builds that save state alike"},
    };
}

Result<generation::Fingerprint> projector_fingerprint(const fs::path& path, std::uint32_t tile_tokens,
                                                      const fs::path& memo_folder) {
    Hash projector;
    if (!path.empty()) {
        BATON_LET(file, open_gguf(path));
        BATON_LET(digest, hash_tensors(path, memo_folder));
        projector.add(digest + hash_metadata(*file, is_architecture));
    }
    return generation::Fingerprint{
        {"projector", path.empty() ? "none" : projector.digest(), "the same --mmproj"},
        {"image tiles of up to", std::format("{} tokens", tile_tokens), "the same --image-tokens"},
    };
}

}  // namespace baton::model
