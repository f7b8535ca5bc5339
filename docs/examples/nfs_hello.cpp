// Writes a file on an NFS server, reads it back, and lists its directory.
#include <rdmarpc/nfs.h>

#include <iostream>

namespace nfs = rdmarpc::nfs;

int main(int argc, char** argv) try {
  const auto place = nfs::Location::parse(argc > 1 ? argv[1] : "").value();
  const auto mount = nfs::Mount::open(place).value();
  const nfs::Handle directory = mount.find(place.path).value().handle;

  const std::string_view text = "Hello, NFS";
  const nfs::File file = mount.create(directory, "hello", 0644, nfs::IfExists::kTruncate).value();
  mount.write(file.handle, 0, std::as_bytes(std::span(text))).value();

  std::string back(100, '\0');
  back.resize(mount.read(file.handle, 0, std::as_writable_bytes(std::span(back))).value());
  std::size_t names = 0;
  mount.list(directory, [&](const nfs::Entry&) { ++names; }).value();
  std::cout << back << ", one of " << names << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
