//! Every operation that the page calls, as a function with types.
//!
//! One with a fixed path is a server function, and its body here is its only handler. The path of any other holds
//! an id, which a server function's cannot: its function here makes the request, and `server::http` handles it.

pub mod accounts;
pub mod code;
pub mod conversation;
pub mod conversations;
pub mod extensions;
pub mod models;
pub mod permissions;
pub mod projects;
pub mod records;
mod review;
mod transport;

/// The server functions' part of the OpenAPI description. A test fails if one is missing here.
#[cfg(feature = "ssr")]
#[derive(utoipa::OpenApi)]
#[openapi(paths(
    accounts::list,
    accounts::add_user,
    accounts::add_token,
    accounts::own,
    accounts::change_password,
    accounts::sign_out,
    code::find,
    code::search,
    code::tree,
    code::highlight,
    conversations::list,
    conversations::create,
    conversations::search,
    conversations::revisions,
    extensions::list,
    extensions::commands,
    extensions::render,
    extensions::memories,
    extensions::remember,
    models::list,
    models::save,
    models::remove,
    models::restore,
    models::choose_default,
    models::offered,
    models::test,
    models::local_status,
    models::download,
    models::pause,
    permissions::get,
    permissions::save,
    permissions::try_call,
    permissions::tracked,
    projects::list,
    projects::add,
    projects::branches,
    records::usage,
    records::budgets,
    records::save_budgets,
    records::audit,
    records::keep_audit,
))]
pub struct Description;
