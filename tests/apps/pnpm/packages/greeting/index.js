module.exports = "hello from pnpm";
