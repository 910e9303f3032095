package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"
)

func init() {
	register("rescue", "List, export and release states that Terraform could not save.", &rescueCmd{})
}

type rescueCmd struct {
	Export  string         `placeholder:"JOB" xor:"action" help:"Print that job's errored.tfstate."`
	Release string         `placeholder:"JOB" xor:"action" help:"Let its unit be planned and applied again, once the state is restored."`
	Servers runningServers `embed:""`
}

func (*rescueCmd) Help() string {
	return `It takes the settings of "terrace serve". Example:

	terrace rescue
	terrace rescue --export JOB > errored.tfstate
	terraform state push errored.tfstate    # in the unit's directory, after init
	terrace rescue --release JOB`
}

func (c *rescueCmd) Run(ctx context.Context) error {
	admin, err := c.Servers.join(ctx)
	if err != nil {
		return err
	}
	defer admin.Close()
	switch {
	case c.Export != "":
		rescue, err := admin.Rescue(ctx, c.Export)
		if err == nil {
			_, err = os.Stdout.Write(rescue.State)
		}
		return err
	case c.Release != "":
		return admin.Release(ctx, c.Release)
	}
	rescues, err := admin.Rescues(ctx)
	if len(rescues) == 0 && err == nil {
		fmt.Println("No state needs rescue.")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "JOB\tREPOSITORY\tUNIT\tSTATE\tSINCE")
	for _, rescue := range rescues {
		since := rescue.At.Format(time.RFC3339)
		fmt.Fprintf(table, "%s\t%s\t%q\t%q\t%s\n", rescue.Job, rescue.Repo, rescue.Unit, rescue.Address, since)
	}
	return err
}
