#include "nfs/server/v4/context.h"

#include <climits>

#include "nfs/protocol/nfs4_status.h"
#include "nfs/server/both_versions.h"

namespace rdmarpc::nfs::v4 {

Context::Context(Request& request, std::shared_ptr<const Parts> parts)
    : WaitingOperation(request, parts->exports->get()),
      parts_(std::move(parts)),
      arguments_(request.args()),
      results_(request, arguments_.head().tag) {}

const Place& Context::current() const {
  require(!current_.handle.empty(), NFS4ERR_NOFILEHANDLE);
  return current_;
}

const Place& Context::saved() const {
  require(!saved_.handle.empty(), NFS4ERR_NOFILEHANDLE);
  return saved_;
}

void Context::set_current(Place place) {
  if (place.share != nullptr && place.share != entered_) {
    entered_ = place.share;
    check(enter(*place.share));
  }
  current_ = std::move(place);
}

nfsstat4 Context::put_stateid(stateid4 id) {
  set_stateid(id);
  coders::code_stateid4(writer_, id);
  return NFS4_OK;
}

stateid4 Context::resolve(const stateid4& given, const Place& place) {
  return stands_for_current(given) ? place.stateid.value_or(kInvalidStateid) : given;
}

void Context::check_stateid(const stateid4& given, const Place& place, unsigned access) const {
  state().check_use({client(), text_of(place.handle_bytes()), resolve(given, place)}, access);
}

FileSystem& Context::files(nfsstat4 for_pseudo) {
  const server::ServedExport* const share = current().share;
  if (share == nullptr) throw Refusal(for_pseudo);
  require(take_share_of(*share), NFS4ERR_DELAY);
  return *share->files;
}

FileSystem& Context::files_to_change() {
  FileSystem& found = files(NFS4ERR_ROFS);
  require(!read_only, NFS4ERR_ROFS);
  return found;
}

const FileId& Context::saved_id() const {
  require(saved().share == current().share, NFS4ERR_XDEV);
  return saved_.id;
}

Name Context::name(const component4& component) const {
  const FileId& directory = current().id;
  const std::string_view text = text_of(bytes_of(component));
  require(!text.empty(), NFS4ERR_INVAL);
  require(text.size() <= NAME_MAX, NFS4ERR_NAMETOOLONG);
  require(text != "." && text != ".." &&
              text.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos,
          NFS4ERR_BADNAME);
  return {directory, text};
}

Metadata Context::current_attributes() {
  if (current().share == nullptr) return pseudo().attributes(current_.path);
  Metadata found;
  check(files(NFS4ERR_SERVERFAULT).get_attributes(*this, current_.id, found));
  return found;
}

Metadata Context::attributes_if_any_of(int rights) {
  if (current().share == nullptr) return current_attributes();
  AccessResult found;
  check(files(NFS4ERR_SERVERFAULT).check_access(*this, current_.id, rights, found));
  const int granted = server::rights_in(found, caller);
  require((granted & rights) != 0 || found.is_owner(caller), NFS4ERR_ACCESS);
  return found.attributes;
}

void Context::go_to_created(const Name& name, const CreateResult& made) {
  LookUpResult found{made.id.value_or(FileId())};
  // The change has been made, so the client must not be told to try again.
  if (!made.id) require(wait_for(files_to_change().look_up(*this, name, found)) == 0, NFS4ERR_IO);
  set_current(place_in(*current_.share, found.id));
}

void Context::check(int returned) {
  if (const int error = wait_for(returned)) throw Refusal(status_of_errno(error));
}

void Context::check_in_directory(int returned) {
  const int error = wait_for(returned);
  require(error != ENOTDIR || current_attributes().type != FileType::kSymlink, NFS4ERR_SYMLINK);
  check(error);
}

void Context::check_on_data(int returned) {
  const int error = wait_for(returned);
  if (error == EINVAL) require_regular(current_attributes());
  check(error);
}

void Context::require_regular(const Metadata& file) {
  require(file.type != FileType::kDirectory, NFS4ERR_ISDIR);
  require(file.type != FileType::kSymlink, NFS4ERR_SYMLINK);
  require(file.type == FileType::kRegular, NFS4ERR_WRONG_TYPE);
}

Subject Context::subject_for(AttributeSet wanted) {
  const server::ServedExport* const share = current().share;
  Subject subject{minor_version(), state().lease()};
  if (share != nullptr) subject.export_id = share->id();
  if (!wanted.meets(kOfLimits | kOfSpace)) return subject;

  of_file_system_ = std::make_unique<std::pair<LimitsResult, SpaceResult>>();
  auto& [limits, space] = *of_file_system_;
  if (share != nullptr && wanted.meets(kOfLimits))
    check(files(NFS4ERR_SERVERFAULT).get_limits(*this, current_.id, limits));
  if (share != nullptr && wanted.meets(kOfSpace))
    check(files(NFS4ERR_SERVERFAULT).get_space(*this, current_.id, space));
  subject.limits = &limits;
  subject.space = &space;
  return subject;
}

}  // namespace rdmarpc::nfs::v4
