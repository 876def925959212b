package main

import (
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"belay/credentials"
	"belay/daemon"
	"belay/inbox/client"
)

func vaultCommand() *cobra.Command {
	status := withJSON(&cobra.Command{
		Use: "status", Short: "Say which key opens the vault", Args: cobra.NoArgs,
		RunE: withStores(func(cmd *cobra.Command, stores *daemon.Stores, _ []string) error {
			key, err := stores.Vault.Status(cmd.Context())
			if err != nil {
				return err
			}
			return showKey(cmd, key)
		}),
	})
	newKey := &cobra.Command{
		Use: "new-key", Short: "Print a new key for " + credentials.KeyVariable + "; it changes nothing", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, err := credentials.NewKey()
			if err != nil {
				return err
			}
			return showSecretKey(cmd, key)
		},
	}
	return withSubcommands("vault", "See and rotate the key that protects saved secrets", status, rotateKeyCommand(), withJSON(newKey), withJSON(exportKeyCommand()))
}

func showSecretKey(cmd *cobra.Command, key credentials.Secret) error {
	return show(cmd, map[string]string{"key": key.Reveal()}, func() { say(cmd, "%s", key.Reveal()) })
}

func showKey(cmd *cobra.Command, key credentials.KeyStatus) error {
	return show(cmd, key, func() { say(cmd, "The vault's key, %s, is in %s.", key.Fingerprint, key.Where) })
}

func rotateKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rotate", Short: "Encrypt the vault under a new key, and remove the old one", Args: cobra.NoArgs}
	to := cmd.Flags().String("to", "", "keep the new key in the `keychain` or a file, if not where the old one is")
	return withJSON(asPerson(cmd, func(cmd *cobra.Command, api *client.Client, _ []string) error {
		var key credentials.KeyStatus
		if err := api.Do(cmd.Context(), http.MethodPost, "/api/vault/rotate", map[string]string{"to": *to}, &key); err != nil {
			return err
		}
		return showKey(cmd, key)
	}))
}

// exportKeyCommand reads the key here, so that no route of the API ever gives it out.
func exportKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export-key", Short: "Print the key, for a backup or another daemon's " + credentials.KeyVariable, Args: cobra.NoArgs}
	return asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		if cmd.Flag("inbox").Value.String() != "" {
			return wrongCall(errors.New("the key never leaves its machine through the inbox: run this there, without --inbox"))
		}
		if err := api.Do(cmd.Context(), http.MethodPost, "/api/vault/exports", nil, nil); err != nil {
			return err
		}
		return withStores(func(cmd *cobra.Command, stores *daemon.Stores, _ []string) error {
			key, err := stores.Vault.ExportKey(cmd.Context())
			if err != nil {
				return err
			}
			return showSecretKey(cmd, key)
		})(cmd, args)
	})
}
