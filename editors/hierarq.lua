-- For Neovim 0.11 or later.
vim.filetype.add({ extension = { hq = "hierarq" } })
vim.lsp.config("hierarq", { cmd = { "hierarq", "lsp" }, filetypes = { "hierarq" } })
vim.lsp.enable("hierarq")
